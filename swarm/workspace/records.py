"""The folder under .git/worktrees in which git keeps a worktree's HEAD and index."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from swarm.files import remove, size_of_file
from swarm.workspace.git import GitKilled
from swarm.workspace.repo import Repo

ON_BRANCH = re.compile(r"ref: refs/heads/([^.].*)\n")  # with reftables, HEAD is a stub that names `.invalid`
WHOLE = (
    *("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false"),
    *("-c", "core.ignoreStat=false"),  # with it, git does not look for edits
)


class Records:
    def __init__(self, repo: Repo, worktree: Path) -> None:
        self._repo, self._worktree = repo, worktree
        self._folder: Path | None = None

    @property
    def folder(self) -> Path | None:
        """It is never taken from the worktree's `.git` file, which an agent may reach."""
        if self._folder is None or not self._folder.is_dir():
            self._folder = next(filter(self._is_ours, self._candidates()), None)
        return self._folder

    @property
    def branch(self) -> str | None:
        with contextlib.suppress(OSError):
            if self.folder and (head := ON_BRANCH.fullmatch(os.fsdecode((self.folder / "HEAD").read_bytes()))):
                return head[1]
        return None

    def are_whole(self) -> bool:
        return (folder := self.folder) is not None and all((folder / name).exists() for name in ("HEAD", "index"))

    def create(self, commit: str) -> None:
        """With no files yet, since the checkout is slow and needs no lock."""
        add = (*WHOLE, "worktree", "add", "-q", "--no-checkout", "--detach", str(self._worktree), commit)
        with self._lock():
            try:
                reply = self._repo.git.once(*add)
            except GitKilled:  # every other git would trip over half-made records
                self._remove()
                raise
        if reply.code:
            raise self._repo.git.failure(add, reply)

    def link(self) -> None:
        """Points the `.git` file here again, as after the repository was moved."""
        link, wanted = self._worktree / ".git", os.fsencode(f"gitdir: {self.folder}\n")
        if link.is_symlink() or not link.is_file() or link.read_bytes() != wanted:
            remove(link)
            link.write_bytes(wanted)

    def unlock(self) -> None:
        for lock in self.folder.glob("*.lock") if self.folder else ():
            lock.unlink(missing_ok=True)

    def remove(self) -> None:
        # Not `git worktree prune`, which would also drop the user's worktrees on a drive that is not mounted.
        with self._lock():
            self._remove()

    def _remove(self) -> None:
        for folder in self._candidates():
            if self._is_ours(folder) or not size_of_file(folder / "gitdir"):  # or half made
                remove(folder)
        self._folder = None

    def _candidates(self) -> Iterator[Path]:
        return self._repo.common.glob(f"worktrees/{self._worktree.name}*")

    def _is_ours(self, folder: Path) -> bool:
        try:
            link = folder / os.fsdecode((folder / "gitdir").read_bytes()).removesuffix("\n")
        except OSError:
            return False
        return os.path.normpath(link) == str(self._worktree / ".git")

    def _lock(self) -> FileLock:
        """Git's own list of worktrees does not bear two changes at once."""
        return FileLock(self._repo.common / "swarm/worktrees.lock", poll_interval=0.005)
