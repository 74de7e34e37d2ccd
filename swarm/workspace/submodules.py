"""Fills a worktree's submodules from the user's own copies, with no network and no change to git's config."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from swarm.errors import SwarmError
from swarm.files import remove
from swarm.workspace.git import Git

LINK = re.compile(r"\x00160000 (\w+) \d\t([^\x00]+)")


class Submodule:
    """Its records lie beside the worktree's own, where no confined command can write. Its `.git` is never trusted."""

    def __init__(self, folder: Path, commit: str, original: Path, records: Path, options: Sequence[str]) -> None:
        self.folder, self._commit, self._original, self._records = folder, commit, original, records
        self._options = options
        self.git = Git(folder, f"--git-dir={records / '.git'}", f"--work-tree={folder}", *options)

    @property
    def is_filled(self) -> bool:
        return (self._records / ".git/index").exists()

    def fill(self) -> None:
        """One that the user has not checked out stays empty here too."""
        if not (self._original / ".git").exists():
            remove(self._records)
            remove(self.folder)
            self.folder.mkdir()
            return
        remove(self.folder / ".git")
        (self.folder / ".git").write_bytes(os.fsencode(f"gitdir: {self._records / '.git'}\n"))
        check_out = ("checkout", "-q", "-f", "--detach", self._commit)
        if self.is_filled and not self.git.attempt(*check_out).code:
            return
        remove(self._records)  # it may be locked, or borrow from where the repository once was
        Git(self._original)("clone", "-q", "--shared", "--no-checkout", ".", str(self._records))
        if self.git.attempt("cat-file", "-e", self._commit).code:
            cause = f"Your submodule {self._original} lacks commit {self._commit[:10]}."
            raise SwarmError(cause, "Run `git submodule update --recursive`, or `git fetch` in it.")
        self.git(*check_out)

    def edits(self) -> list[Path]:
        if not self.is_filled:
            return [path for path in self.folder.iterdir() if path.name != ".git"]
        changed = self.git.names("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", self._commit, "--")
        new = self.git.names("ls-files", "-z", "--others", "--exclude-standard")
        return [self.folder / name for name in (*changed, *new)]

    def family(self) -> Iterator["Submodule"]:
        """Itself, and those in it at any depth. Each is given before it is looked into, so that it can be filled."""
        yield self
        if self.is_filled:
            for inner in under(self.git, self._original, self._records / "nested", self._options):
                yield from inner.family()


def under(parent: Git, original: Path, store: Path, options: Sequence[str]) -> Iterator[Submodule]:
    """From the index, since a task can delete .gitmodules."""
    for commit, name in LINK.findall("\0" + parent("ls-files", "-z", "--stage")):
        folder = parent.folder / name
        if folder.is_dir() and folder.resolve() == folder:  # else the task has removed it
            yield Submodule(folder, commit, original / name, store / name, options)
