import threading

from swarm.tools.base import Effect, tool
from tests.support.desk import Desk
from tests.support.model import say


def test_reads_of_one_reply_overlap_while_writes_keep_their_order(inside):
    desk, both = Desk(inside), threading.Barrier(2)

    @tool(Effect.READS)
    def look(context) -> str:
        both.wait(60)
        return desk.read("log")

    def append(word):
        return desk.call("bash", command=f"printf {word} >> log")

    desk.become(tools={**desk.context.tools, "look": look})
    looks = [desk.call("look") for _ in range(4)]
    results = desk.reply(append("a"), append("b"), *looks[:2], append("c"), *looks[2:])
    assert [result.text for result in results] == ["", "", "ab", "ab", "", "abc", "abc"]


def test_read_only_subagents_of_one_reply_overlap_and_their_stages_keep_the_order(inside):
    everyone = threading.Barrier(3)

    def answer(call):
        everyone.wait(60)
        return say(call.first[-1])

    inside.model.play("look", answer)
    desk = Desk(inside)
    results = desk.reply(*(desk.call("subagent", role="researcher", prompt=f"play:look {n}") for n in "123"))
    assert [result.text for result in results] == ["1", "2", "3"]
    assert all(f"look {n}" in path.read_text() for n, path in enumerate(desk.folder.subagent_transcripts(), 1))


def test_nothing_runs_after_the_call_that_ends_the_task(inside):
    desk = Desk(inside)
    _, late = desk.reply(desk.call("release_task", reason="No."), desk.call("write_file", path="a", content="a"))
    assert late.failed and not desk.has("a")
