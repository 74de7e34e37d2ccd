"""Repositories that swarm cannot work in, or not safely. Each is named before anything is changed."""

import os
import re

from swarm.errors import SwarmError
from swarm.workspace import pool
from swarm.workspace.repo import Repo

FILTER = re.compile(r"filter\..+\.(clean|smudge|process)")


def require_supported(repo: Repo) -> None:
    worktrees = pool.worktrees_folder()
    cure = "Point XDG_DATA_HOME at another folder."
    if os.pathsep in str(worktrees):
        raise SwarmError(f"Swarm's worktrees would lie in {worktrees}, and PATH cannot hold its colon.", cure)
    for folder, variable in ((worktrees, "XDG_DATA_HOME"), (pool.caches_folder(), "XDG_CACHE_HOME")):
        if folder.is_relative_to(repo.root) and repo.git.attempt("check-ignore", "-q", f"{folder}/any").code:
            raise SwarmError(
                f"Swarm's own folder {folder} lies inside this repository, where `git status` would show it.",
                f"Point {variable} at a folder outside it, or have git ignore that one.",
            )


def filter_warning(repo: Repo) -> str | None:
    """Swarm's own git runs filters, outside the sandbox and in a task's worktree, where the task can edit a script."""
    for key, command in repo.config.items():
        scripts = [word for word in re.findall(r"[^\s'\";|&]+", command) if not word.startswith("/")]
        if FILTER.fullmatch(key) and (own := [name for name in scripts if os.path.isfile(repo.root / name)]):
            return f"git's {key} runs {own[0]}, which a task can change, outside the sandbox."
    return None
