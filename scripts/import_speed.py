"""The CPU time of `task import`, and of `task add` on the board that it leaves."""

import json
import resource
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.world import World

BOARDS = ((10, 200), (10_000, 0), (10_000, 200), (10_000, 2000), (10_000, 4800))  # tasks, and characters in each body
RUNS = 7


def cpu_seconds(world: World, *arguments: object) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    world.swarm(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def import_chain(world: World, count: int, body: int) -> float:
    tasks = [{"id": n, "title": f"Task {n}", "body": "x" * body, "after": [n - 1] if n else []} for n in range(count)]
    (world.root / "tasks.json").write_text(json.dumps(tasks))
    return cpu_seconds(world, "task", "import", world.root / "tasks.json")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        worlds = [stack.enter_context(World(Path(scratch, str(n)))) for n in range(len(BOARDS))]
        imports = [import_chain(world, *board) for world, board in zip(worlds, BOARDS, strict=True)]
        turns = [[cpu_seconds(world, "task", "add", "One more") for world in worlds] for _ in range(RUNS)]
    adds = [statistics.median(samples) for samples in zip(*turns, strict=True)]
    for (count, body), imported, added in zip(BOARDS, imports, adds, strict=True):
        print(f"| {count:,} | {body:,} | {imported:.1f} | {added:.2f} | {added / adds[0]:.2f} |")


if __name__ == "__main__":
    main()
