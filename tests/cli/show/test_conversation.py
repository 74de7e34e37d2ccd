import re

from swarm.cli import show


def read(*said, full=False):
    entries = [{"at": 0, "conversation": "TASK-001", "kind": kind, "text": text} for kind, text in said]
    return re.sub(r"\d\d:\d\d:\d\d  ", "", "\n".join(show.conversation(entries, full=full)))


def test_each_reply_stands_with_its_calls_and_their_results():
    said = [("user", "Do it."), ("assistant", "I will."), ("call", "bash\ncommand: ls"), ("error", "a\nb")]
    assert read(*said, ("assistant", "Oh.")).split("\n\n") == [
        "swarm\n  Do it.",
        "model\n  I will.\n  → bash  command: ls\n  ✗ a\n    b",
        "model\n  Oh.",
    ]


def test_a_long_result_keeps_its_ends_and_says_how_to_see_the_rest():
    result = ("result", "\n".join(f"line {n}." for n in range(100)))
    short = read(result)
    assert "line 0." in short and "line 99." in short and "88 more lines; --full" in short
    assert "line 50." not in short and "line 50." in read(result, full=True)
