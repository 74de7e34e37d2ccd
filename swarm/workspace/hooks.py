"""Runs the repository's commit hooks, confined, against a throwaway copy of git's own records."""

import dataclasses
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from swarm.files import read_plain, remove
from swarm.stopping import Stop
from swarm.workspace.git import Git
from swarm.workspace.repo import Repo
from swarm.workspace.shell import Ran, Shell

HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
MAX_MESSAGE_BYTES = 1 << 20


def installed(repo: Repo) -> list[Path]:
    """The hooks of the user's checkout, which a task cannot switch off."""
    folder = repo.root / os.path.expanduser(repo.config.get("core.hookspath") or repo.common / "hooks")
    return [folder / name for name in HOOKS if os.access(folder / name, os.X_OK)]


def run(shell: Shell, base: str, message: str, new_log: Callable[[], Path], stop: Stop) -> tuple[Ran | None, str]:
    """Offers the worktree's index as a commit on `base`. Gives the run that objected, if any, and the message."""
    repo = shell.worktree.repo
    if not (hooks := installed(repo)):
        return None, message
    folder = hooks[0].parent
    records = _private_records(shell, base)
    draft = records / "COMMIT_EDITMSG"
    draft.write_text(f"{message}\n", errors="replace")
    arguments = {"pre-commit": [], "prepare-commit-msg": [str(draft), "message"], "commit-msg": [str(draft)]}
    places = {"GIT_DIR": records, "GIT_WORK_TREE": shell.worktree.path, "GIT_INDEX_FILE": records / "index"}
    variables = {**shell.variables, **repo.identity, **{name: str(path) for name, path in places.items()}}
    shell = dataclasses.replace(shell, variables=variables, readable=[*shell.readable, folder])
    for hook in hooks:
        command = ["git", "-c", f"core.hooksPath={folder}", "hook", "run", hook.name, "--", *arguments[hook.name]]
        if not (ran := shell.run(command, new_log(), shell.settings.check_seconds, stop)).ok:
            return ran, message
    return None, read_plain(draft, MAX_MESSAGE_BYTES).decode(errors="replace").strip() or message


def _private_records(shell: Shell, base: str) -> Path:
    """Hooks write indexes, objects and even stashes. Here they can, and the repository never knows."""
    worktree, repo = shell.worktree, shell.worktree.repo
    assert worktree.records
    records = worktree.tmp / "hooks.git"
    remove(records)
    kind = repo.config.get("extensions.objectformat", "sha1")
    repo.git("init", "-q", "--bare", "--template=", f"--object-format={kind}", str(records))
    (records / "objects/info/alternates").write_text(f"{repo.common / 'objects'}\n")
    shutil.copy2(worktree.records / "index", records / "index")
    if (repo.common / "shallow").exists():
        shutil.copy(repo.common / "shallow", records)
    git = Git(records, f"--git-dir={records}")
    git("config", "core.bare", "false")
    git("config", "include.path", str(repo.common / "config"))
    git("update-ref", f"refs/heads/{worktree.branch}", base)
    git("symbolic-ref", "HEAD", f"refs/heads/{worktree.branch}")
    return records
