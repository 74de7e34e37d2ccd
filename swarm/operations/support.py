"""Repositories that swarm cannot work in. Each is refused by name, before anything is changed."""

import os

from swarm.errors import SwarmError
from swarm.workspace import pool
from swarm.workspace.repo import Repo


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
