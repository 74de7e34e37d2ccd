"""A pooled worktree. It keeps its installed dependencies while branches come and go."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock

from swarm.errors import SwarmError
from swarm.files import read_json, remove, write_whole
from swarm.workspace.git import Git, GitKilled
from swarm.workspace.repo import Repo

# What tools leave behind. It never lands, even where the repository forgot to ignore it.
LITTER = (
    *("__pycache__/", "*.pyc", "*.egg-info/", ".venv/", ".tox/", ".nox/", ".coverage", ".hypothesis/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".pnpm-store/", ".DS_Store"),
    *(".aider*", "/.claude/settings.local.json", ".swarm-tmp-*"),
)
ON_BRANCH = re.compile(r"ref: refs/heads/([^.].*)\n")  # with reftables, HEAD is a stub that names `.invalid`
WHOLE = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false")


class Snapshot(NamedTuple):
    tree: str
    huge: list[str]  # new files that were left out for their size
    nested: list[str]  # repositories inside the worktree, which git cannot hold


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
        if "extras" in notes:
            self._write_excludes()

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
        return list(self.notes.get("extras", []))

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
        return Git(self.path, *places, *WHOLE, "-c", f"core.excludesFile={self.excludes}")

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
            self.note(branch=branch)

    def reset(self, commit: str, branch: str | None = None, *, pristine: bool = False) -> None:
        where = ("--no-track", "--ignore-other-worktrees", "-B", branch) if branch else ("--detach",)
        self.git("-c", "checkout.workers=0", "checkout", "-q", "-f", *where, commit, "--")
        kept = [word for path in self.extras for word in ("-e", _pattern(path))]
        self.git("clean", "-ffdq", *(["-x", *kept] if pristine else []))

    def snapshot(self) -> Snapshot:
        """The files as a tree. The index then holds the same."""
        new = self.new_files()
        nested = [path for path in new if path.endswith("/")]
        huge = [path for path in new if _size(self.path / path) > self._max_file_bytes]
        extras = [path for path in new if self.is_extra(path)]  # a task's .gitignore can overrule our excludes
        paths = [".", *(f":(exclude,literal){path}" for path in (*nested, *huge, *extras))]
        self.git("add", "-A", "--pathspec-from-file=-", "--pathspec-file-nul", feed="\0".join(paths))
        return Snapshot(self.git("write-tree"), huge, nested)

    def is_extra(self, path: str) -> bool:
        return any(path == extra or (extra.endswith("/") and path.startswith(extra)) for extra in self.extras)

    def touched(self, base: str) -> set[str]:
        """The paths that differ from a commit, saved or not."""
        changed = self.git.names("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules", base, "--")
        return {*changed, *self.new_files()}

    def new_files(self) -> list[str]:
        """Those that are neither in the index nor ignored. A repository counts as one, and ends in a slash."""
        return self.git.names("ls-files", "-z", "--others", "--exclude-standard")

    def untracked(self) -> list[str]:
        """Ignored or not. A folder with nothing tracked in it counts as one."""
        return self.git.names("ls-files", "-z", "--others", "--directory")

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
        self.note(extras=[])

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

    def _write_excludes(self) -> None:
        """Git reads one such file, so the user's own patterns are carried over."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
        try:
            own = Path(self.repo.config.get("core.excludesfile", default)).expanduser().read_text(errors="replace")
        except OSError:
            own = ""
        patterns: Sequence[str] = [own, *LITTER, *map(_pattern, self.extras)]
        write_whole(self.excludes, "\n".join(patterns) + "\n")

    def _lock(self) -> FileLock:
        return FileLock(self.repo.common / "swarm/worktrees.lock", poll_interval=0.005)


def _pattern(path: str) -> str:
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path).replace("\n", "?")


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
