"""Fills a worktree's submodules from the user's own copies, with no network and no change to git's config."""

from collections.abc import Iterator
from pathlib import Path

from swarm.errors import SwarmError
from swarm.files import remove
from swarm.workspace.git import Git
from swarm.workspace.worktree import Worktree


def update(worktree: Worktree) -> None:
    if (worktree.path / ".gitmodules").exists() and worktree.records:
        _fill(worktree.git, worktree.repo.root, worktree.records / "swarm-modules")


def _fill(parent: Git, original: Path, store: Path) -> None:
    """A submodule that the user has not checked out stays empty here too."""
    for name, commit in _links(parent):
        source, folder, records = original / name, parent.folder / name, store / name
        if not (source / ".git").exists() or folder.resolve() != folder:
            continue
        # Its records lie beside the worktree's own, where no confined command can write.
        git = Git(folder, f"--git-dir={records / '.git'}", f"--work-tree={folder}")
        if not (records / ".git/index").exists():
            remove(records)
            Git(source)("clone", "-q", "--shared", "--no-checkout", ".", str(records))
        folder.mkdir(parents=True, exist_ok=True)
        remove(folder / ".git")
        (folder / ".git").write_text(f"gitdir: {records / '.git'}\n")
        if git.attempt("checkout", "-q", "-f", "--detach", commit).code:
            raise SwarmError(f"Your submodule {name} lacks commit {commit[:10]}.", "Run `git submodule update`.")
        git("clean", "-ffdq")
        _fill(git, source, records / "nested")


def _links(git: Git) -> Iterator[tuple[str, str]]:
    for entry in git.names("ls-files", "-z", "--stage"):
        if entry.startswith("160000 "):
            yield entry.split("\t", 1)[1], entry.split(" ")[1]
