"""Where a repository's worktrees live: outside it, so that no tool finds the user's files by walking up."""

import zlib
from pathlib import Path

import platformdirs

from swarm.workspace.repo import Repo
from swarm.workspace.worktree import Worktree

# Each kind of worktree has slot numbers of its own: what a task left behind never meets the queue's check.
FIRST_SLOT = {"work": 0, "check": 300, "lead": 600, "spare": 610}
PORTS_PER_SLOT = 10


def worktrees_folder() -> Path:
    return platformdirs.user_data_path("swarm").resolve()


def caches_folder() -> Path:
    return platformdirs.user_cache_path("swarm").resolve()


class Pool:
    def __init__(self, repo: Repo, board_id: str, max_file_bytes: int) -> None:
        self._repo, self._max_file_bytes = repo, max_file_bytes
        # A repository that is moved keeps its inode and so its pool; a copy of it gets its own.
        name = f"{board_id[:8]}-{repo.common.stat().st_ino:x}"
        self.folder = worktrees_folder() / name
        self.cache = caches_folder() / name

    def worktree(self, kind: str, number: int = 1) -> Worktree:
        return Worktree(self._repo, self.folder / f"{kind}-{number}", FIRST_SLOT[kind] + number, self._max_file_bytes)

    def worktrees(self, *kinds: str) -> list[Worktree]:
        homes = sorted(home for kind in kinds or FIRST_SLOT for home in self.folder.glob(f"{kind}-[0-9]*"))
        return [self.at(home) for home in homes]

    def at(self, home: Path) -> Worktree:
        kind, number = home.name.split("-")
        return self.worktree(kind, int(number))

    def cache_of(self, worktree: Worktree) -> Path:
        """The queue has its own: a task can write to a cache, and must not decide the check of the merged tree."""
        return self.cache / ("queue" if worktree.home.name.startswith("check-") else "team")

    def port(self, slot: int) -> int:
        """Below the range that the system hands out, and staggered so that two repositories rarely meet."""
        return 10_000 + (zlib.crc32(self.folder.name.encode()) % 1500 + slot) * PORTS_PER_SLOT
