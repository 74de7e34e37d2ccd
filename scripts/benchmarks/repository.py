"""Worktrees and merges in a big repository."""

import statistics
import subprocess
import time
from pathlib import Path

from scripts.benchmarks import tables
from scripts.benchmarks.peers import Pythons, field

FILES_PER_FOLDER = 100
MEASURES = ("A worktree for the next task", "A merge, check aside")


def usual(scratch: Path, pythons: Pythons) -> None:
    _measure(scratch, pythons, 20_000, tasks=9, ours=("swarm", "swarm --into", "git"))


def huge(scratch: Path, pythons: Pythons) -> None:
    _measure(scratch, {}, 200_000, tasks=5, ours=("swarm", "git"))


def _measure(scratch: Path, pythons: Pythons, files: int, tasks: int, ours: tuple[str, ...]) -> None:
    origin = _origin(scratch / "origin", files)
    with field(scratch, pythons, *ours) as contenders:
        for name, contender in contenders.items():
            subprocess.run(["git", "clone", "-q", origin, scratch / name / "repo"], check=True)
            contender.do("open", str(scratch / name / "repo"))
        turns = []
        for number in range(tasks + 1):
            turns.append({})
            for name, contender in contenders.items():
                subprocess.run(["sync"], check=True)  # so that nobody pays for another's writes
                ready = contender.do("worktree", number)
                time.sleep(1.1)  # a task takes a while, and git reads again whatever was written this second
                turns[-1][name] = ready, contender.do("merge", number)
    tables.heading(f"{files:,} files, ms", *contenders, "faster peer ÷ swarm")
    tables.contest("The first worktree", {name: [turns[0][name][0]["wall"]] for name in contenders})
    for at, measure in enumerate(MEASURES):
        tables.contest(measure, {name: [turn[name][at]["wall"] for turn in turns[1:]] for name in contenders})
    print()
    tables.heading("Swarm's profile", "Median ms")
    for at, measure in enumerate(MEASURES):
        tables.row(measure, _profile([turn["swarm"][at] for turn in turns[1:]]))


def _profile(samples: list[dict[str, float]]) -> str:
    commands = {name for sample in samples for name in sample if name.startswith("git ")}
    parts = {f"`{name}`": statistics.median(sample.get(name, 0) for sample in samples) for name in commands}
    rest = statistics.median(sample["wall"] - sum(sample.get(name, 0) for name in commands) for sample in samples)
    largest_first = sorted(parts.items(), key=lambda part: -part[1])
    return ", ".join(f"{name} {spent:.0f}" for name, spent in [*largest_first, ("Python and fsync", rest)])


def _origin(path: Path, files: int) -> Path:
    subprocess.run(["git", "init", "-q", "--bare", "-b", "trunk", path], check=True)
    lines = ["commit refs/heads/trunk", "committer Test <test@example.com> 0 +0000", "data 5", "Begin"]
    for number in range(files):
        text = f"This is file {number}.\n" * 10
        folder, name = divmod(number, FILES_PER_FOLDER)
        lines += [f"M 644 inline d{folder}/f{name}.txt", f"data {len(text)}", text]
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="\n".join(lines), text=True, check=True)
    return path
