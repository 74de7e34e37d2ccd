"""A pooled worktree. It keeps its installed dependencies while branches come and go."""

import contextlib
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from swarm.errors import SwarmError
from swarm.files import read_json, remove, write_whole
from swarm.workspace import filters, litter, submodules
from swarm.workspace.git import Git, GitKilled
from swarm.workspace.products import Look, Products
from swarm.workspace.repo import Repo

ON_BRANCH = re.compile(r"ref: refs/heads/([^.].*)\n")  # with reftables, HEAD is a stub that names `.invalid`
WHOLE = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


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
        self._records: Path | None = None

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
        with contextlib.suppress(OSError):
            if self.records and (head := ON_BRANCH.fullmatch(os.fsdecode((self.records / "HEAD").read_bytes()))):
                return head[1]
        return None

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
        """Git's own folder for this worktree. It is never taken from the `.git` file, which an agent may reach."""
        if self._records is None or not self._records.is_dir():
            self._records = next((folder for folder in self._candidates() if self._is_ours(folder)), None)
        return self._records

    @property
    def git(self) -> Git:
        if self.records is None:
            raise SwarmError(f"The worktree {self.path} is gone.", "`swarm start` makes it again.")
        places = (f"--git-dir={self.records}", f"--work-tree={self.path}")
        return Git(self.path, *places, *self._options)

    def exists(self) -> bool:
        whole = self.records is not None and all((self.records / name).exists() for name in ("HEAD", "index"))
        return whole and (self.path / ".git").exists() and self.excludes.exists()

    def check_out(self, commit: str, branch: str | None = None, *, pristine: bool = False) -> None:
        """Discards what is here. `pristine` discards ignored files too, but for the extras."""
        if self.branch:
            raise SwarmError(f"{self.path} still holds unsaved work of {self.branch}.", "`swarm start` saves it.")
        if not self.exists():
            self._create(commit)
        self.note(vacated=False)
        self._link()
        remove(self.tmp)
        self.tmp.mkdir()
        self.reset(commit, branch, pristine=pristine)
        if branch:
            self.note(branch=branch, began=commit)

    def reset(self, commit: str, branch: str | None = None, *, pristine: bool = False) -> None:
        self._take_stock()
        where = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        self.git("-c", "checkout.workers=0", "checkout", "-q", "-f", *where, commit, "--")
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
        # Git would look into a submodule, unconfined and by whatever settings a task has put there.
        links = [name.rstrip("/") for name, _ in self._submodules(deep=False)]
        self._unstage_unfit(links)
        new, unwanted = self._others()
        nested = [path for path in new if path.endswith("/")]
        huge = self._huge(new)
        paths = [".", *(f":(exclude,literal){path}" for path in (*nested, *huge, *unwanted, *links))]
        self.git("add", "-A", "--pathspec-from-file=-", "--pathspec-file-nul", feed="\0".join(paths))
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
        return self._others()[0]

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
        for lock in self.records.glob("*.lock") if self.records else ():
            lock.unlink(missing_ok=True)

    def remove(self) -> None:
        # Not `git worktree prune`, which would also drop the user's worktrees on a drive that is not mounted.
        with self._lock():
            self._remove_records()
        remove(self.home)

    def _create(self, commit: str) -> None:
        self.remove()
        self.home.mkdir(parents=True)
        add = (*WHOLE, "worktree", "add", "-q", "--no-checkout", "--detach", str(self.path), commit)
        with self._lock():  # git's own list of worktrees does not bear two changes at once
            try:
                reply = self.repo.git.once(*add)
            except GitKilled:  # every other git would trip over half-made records
                self._remove_records()
                raise
        if reply.code:
            raise self.repo.git.failure(add, reply)
        self.note(made=[])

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

    def _others(self) -> tuple[list[str], list[str]]:
        """What is neither in the index nor ignored: the task's files, and the caches and extras among them."""
        found = self.git.names("ls-files", "-z", "--others", "--exclude-standard")
        entries = [*litter.caches(found), *self.extras]  # a task's .gitignore can overrule our excludes
        unwanted = [entry for entry in entries if litter.holds_any(entry, found)]
        return [path for path in found if not litter.is_among(path, unwanted)], unwanted

    def _huge(self, paths: list[str]) -> list[str]:
        large = [path for path in paths if _size(self.path / path) > self._max_file_bytes]
        return sorted(set(large) - filters.kept_by_lfs(self.repo, self.git, large))

    def _unstage_unfit(self, links: list[str]) -> None:
        """Without a sandbox an agent can run `git add -A`, and its git knows nothing of what may not land."""
        if not (began := self.notes.get("began")):
            return
        unfit = set(links)
        if added := self.git.names("diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", began):
            excluded = self.git.names("ls-files", "-z", "--cached", "--ignored", f"--exclude-from={self.excludes}")
            caches = tuple(litter.caches(added))
            unfit |= {*self._huge(added), *set(added).intersection(excluded)}
            unfit |= {path for path in added if path.startswith(caches) or (self.path / path / ".git").exists()}
        if unfit:
            reset = ("reset", "-q", "--no-refresh", began, "--pathspec-from-file=-", "--pathspec-file-nul")
            self.git(*reset, feed="\0".join(f":(literal){path}" for path in unfit))

    def _look(self) -> Look:
        gits = [("", self.git), *((name, each.git) for name, each in self._submodules() if each.is_filled)]
        untracked = [name + path for name, git in gits for path in git.names("ls-files", "-z", "-o", "--directory")]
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

    def _link(self) -> None:
        """Points the `.git` file at the records again, as after the repository was moved."""
        link, wanted = self.path / ".git", os.fsencode(f"gitdir: {self.records}\n")
        if link.is_symlink() or not link.is_file() or link.read_bytes() != wanted:
            remove(link)
            link.write_bytes(wanted)

    def _remove_records(self) -> None:
        for folder in self._candidates():
            if self._is_ours(folder) or not _size(folder / "gitdir"):  # or half made
                remove(folder)
        self._records = None

    def _candidates(self) -> Iterator[Path]:
        return self.repo.common.glob(f"worktrees/{self.path.name}*")

    def _is_ours(self, records: Path) -> bool:
        try:
            link = records / os.fsdecode((records / "gitdir").read_bytes()).removesuffix("\n")
        except OSError:
            return False
        return os.path.normpath(link) == str(self.path / ".git")

    def _lock(self) -> FileLock:
        return FileLock(self.repo.common / "swarm/worktrees.lock", poll_interval=0.005)


def _clean(git: Git, kept: list[str], ignored_too: bool) -> None:
    exceptions = [word for path in kept for word in ("-e", litter.pattern(path))]
    git("clean", "-ffdq", *(["-x"] if ignored_too else []), *exceptions)


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
