"""Measures how much an orchestrator's conversation grows over a rename, with a scripted model.

.venv/bin/python -m scripts.fan_out
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.support.model import done, say, together, use
from tests.support.world import World

MENTIONS = (200, 2000)  # one to a file; a fifth are in the documentation
BOUND = 2000  # tokens


def researcher(call):
    if call.turn == 0:
        return together(*(use("search", pattern="old_name", glob=glob, names_only=True) for glob in ("src", "docs")))
    if call.turn == 1:
        found = {"code": re.findall(r"src/\w+\.py", call.last), "docs": re.findall(r"docs/\w+\.md", call.last)}
        return together(*(use("write_report", kind=kind, files=files) for kind, files in found.items()))
    return say("Every file that mentions old_name is in a report.")


def writer(call):
    if call.turn:
        return say("Renamed it in each of my files.")
    files = re.findall(r"^- (.+)$", call.first, re.MULTILINE)
    return together(*(use("edit_file", path=name, old="old_name", new="new_name") for name in files))


def measure(world, mentions):
    """The growth in tokens from the orchestrator's first request to its last, and the subagents' calls."""
    names = [f"src/m{n}.py" if n % 5 else f"docs/p{n}.md" for n in range(mentions)]
    world.commit(dict.fromkeys(names, "old_name()\n") | {"swarm.toml": "task_budget = 1000\nbudget = 1000\n"})
    world.model.play("researcher", researcher)
    world.model.play("writer", writer)
    rename = "play:writer Rename old_name to new_name in your files."
    world.add(
        "rename",
        use("subagent", role="researcher", prompt="play:researcher Report every file that mentions old_name."),
        use("fan_out", role="code-writer", prompt=rename, kind="code"),
        use("fan_out", role="doc-writer", prompt=rename, kind="docs"),
        done(),
    )
    world.launch("start", "--check", "true", "--workers", 1).finish(seconds=900)
    assert all(world.read(name) == "new_name()\n" for name in names), "the rename did not land whole"
    calls = world.model.of("rename")
    return calls[-1].tokens - calls[0].tokens, len(world.model.calls) - len(calls)


def main():
    within = True
    for mentions in MENTIONS:
        with tempfile.TemporaryDirectory() as folder, World(Path(folder).resolve()) as world:
            growth, calls = measure(world, mentions)
        print(f"{mentions:,} mentions: the orchestrator grew by {growth} tokens; {calls} subagent calls (scripted)")
        within = within and growth < BOUND
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
