"""Puts a worktree's files into its index, less those that may not land."""

import re
from pathlib import Path
from typing import NamedTuple

from swarm.files import size_of_file
from swarm.workspace import filters, litter
from swarm.workspace.git import FROM_STDIN, Git
from swarm.workspace.repo import Repo


class Staging(NamedTuple):
    repo: Repo
    git: Git  # the worktree's
    excludes: Path
    extras: list[str]
    max_file_bytes: int

    def stage_all(self, began: str | None, submodules: list[str]) -> tuple[list[str], list[str]]:
        """Gives what it left out: the new files that are too large, and the repositories inside the worktree."""
        if began:
            self._unstage_unfit(began, submodules)
        new, unwanted = self.others()
        huge, nested = self._huge(new), [path for path in new if path.endswith("/")]
        paths = [".", *(f":(exclude,literal){path}" for path in (*nested, *huge, *unwanted))]
        # Git would look into a submodule, unconfined and by whatever settings a task has put there.
        paths += [f":(exclude,glob){_as_glob(path)}" for path in submodules]
        self.git("add", "-A", *FROM_STDIN, feed="\0".join(paths))
        return huge, nested

    def others(self) -> tuple[list[str], list[str]]:
        """What is neither in the index nor ignored: the task's files, and the caches and extras among them."""
        found = self.git.names("ls-files", "-z", "--others", "--exclude-standard")
        entries = [*litter.caches(found), *self.extras]  # a task's .gitignore can overrule our excludes
        unwanted = [entry for entry in entries if litter.holds_any(entry, found)]
        return [path for path in found if not litter.is_among(path, unwanted)], unwanted

    def _huge(self, paths: list[str]) -> list[str]:
        large = [path for path in paths if size_of_file(self.git.folder / path) > self.max_file_bytes]
        return sorted(set(large) - filters.kept_by_lfs(self.repo, self.git, large))

    def _unstage_unfit(self, began: str, submodules: list[str]) -> None:
        """Without a sandbox an agent can run `git add -A`, and its git knows nothing of what may not land."""
        git, unfit = self.git, set(submodules)
        if added := git.names("diff-index", "-z", "--cached", "--name-only", "--diff-filter=A", began):
            excluded = git.names("ls-files", "-z", "--cached", "--ignored", f"--exclude-from={self.excludes}")
            caches = tuple(litter.caches(added))
            unfit |= {*self._huge(added), *set(added).intersection(excluded)}
            unfit |= {path for path in added if path.startswith(caches) or (git.folder / path / ".git").exists()}
        if unfit:
            paths = "\0".join(f":(literal){path}" for path in unfit)
            git("reset", "-q", "--no-refresh", began, *FROM_STDIN, feed=paths)


def _as_glob(path: str) -> str:
    """It starts with an escape: `git add` fails on a plain path that is ignored, even one that it is to leave out."""
    return re.sub(r"(?s)^.|[*?\[\\]", r"\\\g<0>", path)
