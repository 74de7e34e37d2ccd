"""A pooled worktree. It keeps its installed dependencies while branches come and go."""

import contextlib
import json
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from swarm.errors import SwarmError
from swarm.files import read_json, remove, write_whole
from swarm.workspace import filters, litter, submodules
from swarm.workspace.git import Git
from swarm.workspace.records import WHOLE, Records
from swarm.workspace.repo import Repo
from swarm.workspace.setup.products import Look, Products, opened
from swarm.workspace.staging import Staging


class Snapshot(NamedTuple):
    tree: str
    huge: list[str]  # new files that were left out for their size
    nested: list[str]  # repositories inside the worktree, which git cannot hold
    in_submodules: list[str]  # edits that belong to another repository, and were left out


class Worktree:
    """Beside the files lies a note that says whose edits they are. Only a worktree with that note is ever saved,
    so a kill in mid-checkout cannot be taken for an edit."""

    def __init__(self, repo: Repo, home: Path, slot: int, max_file_bytes: int) -> None:
        self.repo, self.home, self.slot = repo, home, slot
        self.path = home / f"swarm-{home.name}"  # git names its records after this folder
        self.tmp = home / "tmp"
        self.excludes = home / "excludes"
        self._max_file_bytes = max_file_bytes
        self._records = Records(repo, self.path)

    @property
    def notes(self) -> dict[str, Any]:
        return read_json(self.home / "notes.json") or {}

    def note(self, **notes: Any) -> None:
        write_whole(self.home / "notes.json", json.dumps(self.notes | notes | {"version": 1}))
        if "made" in notes or "brought" in notes:
            write_whole(self.excludes, litter.excludes(self.repo, self.extras))

    @property
    def branch(self) -> str | None:
        """The branch whose edits are here. If the note was deleted with the files, git's records still tell."""
        if notes := self.notes:
            return notes.get("branch")
        return self._records.branch

    @property
    def extras(self) -> list[str]:
        """What set-up made and `copy` brought."""
        return [*self.products.barred, *self.notes.get("brought", [])]

    @property
    def products(self) -> Products:
        notes = self.notes
        return Products(notes.get("made", []), notes.get("loose", []))

    @property
    def records(self) -> Path | None:
        """Git's own folder for this worktree."""
        return self._records.folder

    @property
    def git(self) -> Git:
        if self.records is None:
            raise SwarmError(f"The worktree {self.path} is gone.", "`swarm start` makes it again.")
        places = (f"--git-dir={self.records}", f"--work-tree={self.path}")
        return Git(self.path, *places, *self._options)

    def exists(self) -> bool:
        return self._records.are_whole() and (self.path / ".git").exists() and self.excludes.exists()

    def check_out(self, commit: str, branch: str | None = None, *, pristine: bool = False) -> None:
        """Discards what is here. `pristine` discards ignored files too, but for the extras."""
        if self.branch:
            raise SwarmError(f"{self.path} still holds unsaved work of {self.branch}.", "`swarm start` saves it.")
        if not self.exists():
            self._create(commit)
        self.note(vacated=False)
        self._records.link()
        remove(self.tmp)
        self.tmp.mkdir()
        self.reset(commit, branch, pristine=pristine)
        if branch:
            self.note(branch=branch, began=commit)

    def reset(self, commit: str, branch: str | None = None, *, pristine: bool = False) -> None:
        self._take_stock()
        where = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        _force(self.git, "-c", "checkout.workers=0", "checkout", "-q", "-f", *where, commit, "--")
        kept = [*self.products.made, *self.extras]
        if (self.path / "target/CACHEDIR.TAG").exists():  # slow to build, and Cargo knows what in it is out of date
            kept.append("target/")
        _clean(self.git, kept, pristine)
        for name, submodule in self._submodules() if (self.path / ".gitmodules").exists() else ():
            submodule.fill()
            if submodule.is_filled:
                _clean(submodule.git, [path.removeprefix(name) for path in kept if path.startswith(name)], pristine)

    def snapshot(self) -> Snapshot:
        """The files as a tree. The index then holds the same."""
        self._take_stock()
        links = [name.rstrip("/") for name, _ in self._submodules(deep=False)]
        huge, nested = self._staging.stage_all(self.notes.get("began"), links)
        return Snapshot(self.staged(), huge, nested, self.submodule_edits() if links else [])

    def staged(self) -> str:
        """The index as a tree."""
        return self.git("write-tree")

    def is_extra(self, path: str) -> bool:
        return litter.is_among(path, self.extras)

    def touched(self, base: str) -> set[str]:
        """The paths that differ from a commit, saved or not."""
        changed = self.git.names("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", base, "--")
        return {*changed, *self.new_files()}

    def new_files(self) -> list[str]:
        """Those that a task made, and the index lacks. A repository counts as one, and ends in a slash."""
        return self._staging.others()[0]

    def submodule_edits(self) -> list[str]:
        paths = (str(path.relative_to(self.path)) for _, each in self._submodules() for path in each.edits())
        return [path for path in paths if not self.is_extra(path)]

    @contextlib.contextmanager
    def installing(self, keep: Callable[[str], bool] | None = None) -> Iterator[None]:
        """What appears meanwhile is an extra. Changes to tracked files are undone; those to `keep` are staged."""
        self.note(before=self._look())
        try:
            yield
        finally:
            self._take_stock(keep)

    @contextlib.contextmanager
    def borrowed(self, head: str) -> Iterator[None]:
        """For use once all is saved at `head`: what a check then does to the files is no edit, and is undone."""
        branch = self.branch
        self.note(branch=None)
        try:
            yield
        finally:
            if self.exists():
                self.reset(head, branch)
            self.note(branch=branch)

    def vacate(self) -> None:
        """Lets go of the branch, once it is saved, so that it can be checked out elsewhere."""
        if self.branch:
            self.note(branch=None, vacated=True)
        if self.exists():
            self.git.attempt("update-ref", "--no-deref", "HEAD", "HEAD")

    def stray_edits(self) -> set[str]:
        """What somebody has changed here by hand since the last task left."""
        return self.touched("HEAD") if self.notes.get("vacated") and self.exists() else set()

    def unlock(self) -> None:
        """Only when nobody can be using it."""
        self._records.unlock()

    def remove(self) -> None:
        self._records.remove()
        remove(self.home)

    def _create(self, commit: str) -> None:
        self.remove()
        self.home.mkdir(parents=True)
        self._records.create(commit)
        self.note(made=[])

    @property
    def _staging(self) -> Staging:
        return Staging(self.repo, self.git, self.excludes, self.extras, self._max_file_bytes)

    @property
    def _options(self) -> list[str]:
        return [*WHOLE, *filters.insisting(self.repo), "-c", f"core.excludesFile={self.excludes}"]

    def _submodules(self, *, deep: bool = True) -> Iterator[tuple[str, submodules.Submodule]]:
        """Each with its folder's name, which ends in a slash."""
        git = self.git
        assert self.records
        for top in submodules.under(git, self.repo.root, self.records / "swarm-modules", self._options):
            for each in top.family() if deep else [top]:
                yield f"{each.folder.relative_to(self.path)}/", each

    def _look(self) -> Look:
        gits = [("", self.git), *((name, each.git) for name, each in self._submodules() if each.is_filled)]
        untracked = [name + path for name, git in gits for path in git.names("ls-files", "-z", "-o", "--directory")]
        untracked = opened(untracked, self.notes.get("brought", []), self.path)
        return Look(untracked, self.new_files(), self.git.names("ls-files", "-z", "--modified"))

    def _take_stock(self, keep: Callable[[str], bool] | None = None) -> None:
        """Ends an installation. If its process was killed, whoever next saves or resets the worktree does so."""
        if not (noted := self.notes.get("before")):
            return
        before, now = Look(*noted), self._look()
        rewritten = set(now.edited) - set(before.edited)
        if kept := set(filter(keep, rewritten)) if keep else set():
            self.git("update-index", "--remove", "-z", "--stdin", feed="\0".join(kept))
        if undone := rewritten - kept:
            self.git("checkout-index", "-f", "-z", "--stdin", feed="\0".join(undone))
        self.note(before=None, **self.products.after(before, now, self.path)._asdict())


def _clean(git: Git, kept: list[str], ignored_too: bool) -> None:
    exceptions = [word for path in kept for word in ("-e", litter.pattern(path))]
    _force(git, "clean", "-ffdq", *(["-x"] if ignored_too else []), *exceptions)


def _force(git: Git, *args: str) -> None:
    """Git cannot empty a folder that a test or a build has left read-only."""
    if git.attempt(*args).code:
        for folder, names, _ in os.walk(git.folder):
            for inner in (Path(folder, name) for name in names):
                with contextlib.suppress(OSError):  # git will say what is still in its way
                    if not inner.is_symlink():
                        inner.chmod(inner.stat().st_mode | stat.S_IRWXU)
        git(*args)
