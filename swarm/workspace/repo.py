"""The user's repository: commits, trees and branches, with no checkout involved."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from swarm.errors import SwarmError
from swarm.stopping import Stop
from swarm.workspace.git import Git, GitError, Limit

SIGNING_SECONDS = 30  # long enough to touch a hardware key
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
FALLBACK_IDENTITY = {"NAME": "swarm", "EMAIL": "swarm@localhost"}


class SigningError(GitError):
    halt_code = 2  # as for any other credential


class Merge(NamedTuple):
    tree: str  # with conflict markers, if there are conflicts
    conflicts: list[str]
    messages: str = ""


class Repo:
    def __init__(self, root: Path, common: Path) -> None:
        self.root = root  # the user's checkout
        self.common = common  # the .git folder that all worktrees share
        self.git = Git(root)
        self._known_tree = lru_cache(1000)(self._tree)

    @classmethod
    def find(cls, folder: Path) -> "Repo":
        if not folder.is_dir():
            raise SwarmError(f"There is no folder {folder}.", "Name a folder in a git repository.")
        reply = Git(folder).attempt("rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
        if "not a git repository" in reply.err:
            raise SwarmError(f"{folder} is not in a git repository.", "Go to one, or make one with `git init`.")
        if "must be run in a work tree" in reply.err:
            raise SwarmError(f"{folder} is a bare repository, or inside .git.", "Run swarm in a checkout.")
        if reply.code:
            raise SwarmError(f"git cannot open {folder}: {reply.err}")
        paths = reply.out.removesuffix("\n").split("\n")
        if len(paths) != 2:
            raise SwarmError(f"git gave no plain path for {folder}.", "Use git 2.38+, and a path with no line break.")
        return cls(Path(paths[0]), Path(paths[1]))

    @cached_property
    def config(self) -> dict[str, str]:
        """The user's own, without what we add to every call."""
        entries = (entry.partition("\n") for entry in Git(self.root, always=()).names("config", "-z", "--list"))
        return {key: value if has_value else "true" for key, has_value, value in entries}

    @cached_property
    def config_files(self) -> set[Path]:
        """All that git reads its settings from here, and in the submodules."""
        origins = self.git.names("config", "-z", "--list", "--show-origin")[::2]
        files = {self.root / origin.removeprefix("file:") for origin in origins if origin.startswith("file:")}
        of_submodules = (path for depth in range(1, 4) for path in self.common.glob(f"modules/{'*/' * depth}config"))
        return {path.resolve() for path in (*files, *of_submodules)}

    @property
    def alternates(self) -> list[Path]:
        """Other repositories' objects that this one borrows, as after `git clone --reference`."""
        listed = self.common / "objects/info/alternates"
        lines = os.fsdecode(listed.read_bytes()).splitlines() if listed.exists() else []
        return [self.common / "objects" / line for line in lines]

    @property
    def signs(self) -> bool:
        return self.config.get("commit.gpgsign", "").lower() in ("true", "yes", "on", "1")

    def resolve(self, name: str) -> str | None:
        return self._optional("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tip(self, branch: str) -> str | None:
        return self.resolve(f"refs/heads/{branch}")

    def tree(self, commit: str) -> str:
        return self._known_tree(commit) if OBJECT_ID.fullmatch(commit) else self._tree(commit)

    def current_branch(self) -> str | None:
        ref = self._optional("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branches(self, names: Iterable[str] = ()) -> dict[str, str]:
        """The tips of at least these branches, or of all."""
        refs = [f"refs/heads/{name}" for name in names]
        wanted = refs if 0 < len(refs) <= 500 else ["refs/heads"]
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", *wanted).split("\n")
        return dict(line.split(" ") for line in lines if line)

    def checkout_of(self, branch: str) -> tuple[str | None, Path | None]:
        """A branch's tip, and the worktree that has it checked out."""
        ref = f"refs/heads/{branch}"
        for line in self.git("for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", ref).split("\n"):
            if line.startswith(f"{ref} "):
                _, tip, path = line.split(" ", 2)
                return tip, self._checkout(branch, Path(path)) if path else None
        return None, None

    def _checkout(self, branch: str, said: Path) -> Path:
        """Where .git lies apart from the files, as in a submodule, git names its own folder for the checkout."""
        is_apart = said != self.root and said in (self.common, self.common.parent)
        return self.root if is_apart and self.current_branch() == branch else said

    def has_edits(self, checkout: Path) -> bool:
        return bool(Git(checkout).attempt("status", "--porcelain", "-uno", "--ignore-submodules").out)

    def is_branch_name(self, name: str) -> bool:
        plain = not name.startswith("-") and name != "HEAD"
        return plain and self.git.attempt("check-ref-format", f"refs/heads/{name}").code == 0

    def set_branch(self, branch: str, new: str, old: str | None = None, why: str = "swarm") -> None:
        """With `old`, only if the branch is still there; an empty `old` means that it must be new."""
        self.git("update-ref", "-m", why, f"refs/heads/{branch}", new, *([] if old is None else [old]))

    def merge_base(self, one: str, other: str) -> str | None:
        return self._optional("merge-base", one, other)

    def is_ancestor(self, old: str, new: str) -> bool:
        return old == new or self._optional("merge-base", "--is-ancestor", old, new) is not None

    def changes(self, old: str, new: str) -> dict[str, str]:
        """Each path that differs, with A, D, M or T."""
        fields = self.git.names("diff-tree", "-r", "-z", "--name-status", "--no-renames", old, new)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def diff(self, old: str, new: str) -> str:
        return self.git("diff-tree", "-r", "-p", "-M", old, new)

    def files(self, commit: str, *, deep: bool = True) -> list[str]:
        return self.git.names("ls-tree", "-z", "--name-only", *(["-r"] if deep else []), commit)

    def read(self, commit: str, path: str) -> str | None:
        """A file's text. Links are followed, but never out of the commit."""
        reply = self.git("cat-file", "--batch", "--follow-symlinks", feed=f"{commit}:{path}\n")
        header, _, text = reply.partition("\n")
        return text if header.split(" ")[1:2] == ["blob"] else None

    def holding(self, tree: str, pattern: str) -> list[str]:
        """The text files in which a line matches an extended regular expression."""
        found = self._optional("grep", "-l", "-z", "-I", "-E", "-e", pattern, tree, "--") or ""
        return [entry.removeprefix(f"{tree}:") for entry in found.split("\0")[:-1]]

    def merge(self, ours: str, theirs: str, *, base: str | None = None) -> Merge:
        """Merges without a checkout. With `base`, only what `theirs` changed since then is brought in."""
        if base:  # git before 2.40 cannot be told the base, but it finds the one that we give `ours` as a parent
            ours = self.commit(self.tree(ours), [base], "base")
        args = ("merge-tree", "--write-tree", "-z", "--name-only", ours, theirs)
        reply = self.git.attempt(*args)
        if reply.code > 1 or not reply.out:  # a bad ref exits 1 too, but prints no tree
            raise self.git.failure(args, reply)
        head, _, rest = reply.out.partition("\0\0")
        tree, *paths = head.rstrip("\0").split("\0")
        messages = "".join(field for field in rest.split("\0") if field.startswith("CONFLICT") and field.endswith("\n"))
        return Merge(tree, list(dict.fromkeys(paths)) or ["(a folder)"] * reply.code, messages)

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        return self.git(*_commit_tree(tree, parents), "--no-gpg-sign", feed=f"{message}\n", env=self.identity)

    def commit_to_land(self, tree: str, parents: Sequence[str], message: str, stop: Stop) -> str:
        """Signed, where git is set to sign."""
        if not self.signs:
            return self.commit(tree, parents, message)
        args, limit = _commit_tree(tree, parents), Limit(SIGNING_SECONDS, stop)
        reply = self.git.attempt(*args, "-S", feed=f"{message}\n", env=self.identity, limit=limit)
        if reply.code:
            raise SigningError(
                f"git is set to sign commits (commit.gpgsign), and signing failed: {reply.err}",
                "Unlock the key so that `git commit` signs without asking, then run `swarm start`.",
            )
        return reply.out.strip()

    def empty_tree(self) -> str:
        return self.git("mktree")

    def trailers(self, revisions: str, *keys: str) -> Iterator[list[str]]:
        """For each commit on the first-parent line: its id, then its values of those trailers."""
        values = "".join(f"%x01%(trailers:key={key},valueonly,separator=%x2C)" for key in keys)
        for entry in self.git.names("log", "-z", "--first-parent", f"--format=%H{values}", revisions, "--"):
            yield entry.split("\x01")

    @cached_property
    def identity(self) -> dict[str, str]:
        """Variables that give git a name to commit under, where the user has none."""
        if self.config.get("user.name") and self.config.get("user.email"):
            return {}
        unknown = [
            who
            for who in ("AUTHOR", "COMMITTER")
            if self.git.attempt("-c", "user.useConfigOnly=true", "var", f"GIT_{who}_IDENT").code
        ]
        return {f"GIT_{who}_{field}": value for who in unknown for field, value in FALLBACK_IDENTITY.items()}

    def _tree(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def _optional(self, *args: str) -> str | None:
        """For commands whose exit code 1 means no."""
        reply = self.git.attempt(*args)
        if reply.code > 1:
            raise self.git.failure(args, reply)
        return None if reply.code else reply.out.removesuffix("\n")


def _commit_tree(tree: str, parents: Sequence[str]) -> list[str]:
    return ["commit-tree", tree, *(word for parent in dict.fromkeys(parents) for word in ("-p", parent))]
