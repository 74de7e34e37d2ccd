"""Runs the repository's commit hooks, confined, against a throwaway copy of git's own records."""

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path

from swarm.files import read_plain, remove
from swarm.stopping import Stop
from swarm.workspace.git import Git
from swarm.workspace.repo import Repo
from swarm.workspace.shell import Ran, Shell

HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg")
MAX_BYTES = 1 << 20  # of a message, or of a hook's script
SHARED_RECORDS = ("shallow", "info/exclude", "info/attributes")
PRE_COMMIT_PYTHON = re.compile(r"^INSTALL_PYTHON=('?/.+)$", re.MULTILINE)  # in the scripts that pre-commit installs


def folder(repo: Repo) -> Path:
    return repo.root / os.path.expanduser(repo.config.get("core.hookspath") or repo.common / "hooks")


def installed(repo: Repo) -> list[Path]:
    """The hooks of the user's checkout, which a task cannot switch off."""
    hooks = (folder(repo) / name for name in HOOKS)
    return [hook for hook in hooks if os.access(hook, os.X_OK) and hook.is_file()]


def sources(repo: Repo) -> list[Path]:
    """Where a change would alter what the user's own git runs: the hooks' folder, and what its links lead to."""
    place = folder(repo)
    if place.resolve() == repo.root:
        return [place / name for name in HOOKS]
    return [place, place.resolve(), *(hook.resolve() for hook in place.glob("*") if hook.is_symlink())]


def run(shell: Shell, base: str, message: str, new_log: Callable[[], Path], stop: Stop) -> tuple[Ran | None, str]:
    """Offers the worktree's index as a commit on `base`. Gives the run that objected, if any, and the message."""
    repo = shell.worktree.repo
    if not (hooks := installed(repo)):
        return None, message
    records = _private_records(shell, base)
    draft = records / "COMMIT_EDITMSG"
    draft.write_text(f"{message}\n", encoding="utf-8", errors="replace")
    shell = _ready_pre_commit(shell, hooks, new_log, stop)
    places = {"GIT_DIR": records, "GIT_WORK_TREE": shell.worktree.path, "GIT_INDEX_FILE": records / "index"}
    variables = {**shell.variables, **repo.identity, **{name: str(path) for name, path in places.items()}}
    shell = dataclasses.replace(shell, variables=variables, readable=[*shell.readable, folder(repo)])
    arguments = {"pre-commit": [], "prepare-commit-msg": [str(draft), "message"], "commit-msg": [str(draft)]}
    for hook in hooks:
        command = ["git", "-c", f"core.hooksPath={hook.parent}", "hook", "run", hook.name, "--", *arguments[hook.name]]
        if not (ran := shell.run(command, new_log(), shell.settings.check_seconds, stop)).ok:
            return ran, message
    if new := shell.worktree.new_files():  # such as a log: git would commit only those that a hook has staged
        clean = ["git", "--literal-pathspecs", "clean", "-fq", "--", *new]
        shell.run(clean, new_log(), shell.settings.check_seconds, stop)
    with contextlib.suppress(OSError):
        message = read_plain(draft, MAX_BYTES).decode(errors="replace").strip() or message
    return None, message


def _ready_pre_commit(shell: Shell, hooks: list[Path], new_log: Callable[[], Path], stop: Stop) -> Shell:
    """pre-commit fetches its tools at their first use, but hooks have no network and cannot write to the user's
    store. If that lacks one, they are fetched into swarm's cache, as set-up would."""
    python = next(filter(None, map(_pre_commit_python, hooks)), None)
    if python is None or not shell.confined:
        return shell
    shell = dataclasses.replace(shell, readable=[*shell.readable, python.parent.parent])
    install = [*([str(python), "-m", "pre_commit"] if python.exists() else ["pre-commit"]), "install-hooks"]
    if shell.run(install, new_log(), shell.settings.check_seconds, stop).ok:
        return shell
    shell = dataclasses.replace(
        shell, variables={**shell.variables, "PRE_COMMIT_HOME": str(shell.cache / "pre-commit")}
    )
    online = dataclasses.replace(shell, network=True, registries=True)
    online.run(install, new_log(), shell.settings.check_seconds, stop)  # if this fails, the hook will say why
    return shell


def _pre_commit_python(hook: Path) -> Path | None:
    with contextlib.suppress(OSError, ValueError):
        if found := PRE_COMMIT_PYTHON.search(os.fsdecode(read_plain(hook.resolve(), MAX_BYTES))):
            return Path(shlex.split(found[1])[0])
    return None


def _private_records(shell: Shell, base: str) -> Path:
    """Hooks write indexes, objects and even stashes. Here they can, and the repository never knows."""
    worktree, repo = shell.worktree, shell.worktree.repo
    assert worktree.records
    records = worktree.tmp / "hooks.git"
    remove(records)
    kind = repo.config.get("extensions.objectformat", "sha1")
    repo.git("init", "-q", "--bare", "--template=", f"--object-format={kind}", str(records))
    (records / "objects/info/alternates").write_bytes(os.fsencode(f"{repo.common / 'objects'}\n"))
    (records / "info").mkdir()
    shutil.copy2(worktree.records / "index", records / "index")
    for name in SHARED_RECORDS:
        with contextlib.suppress(FileNotFoundError):
            shutil.copy(repo.common / name, records / name)
    # Hooks compare with other branches, as in `git diff origin/main`.
    refs = repo.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
    (records / "packed-refs").write_bytes(os.fsencode(f"{refs}\n"))
    git = Git(records, f"--git-dir={records}")
    git("config", "core.bare", "false")
    git("config", "include.path", str(repo.common / "config"))
    git("update-ref", f"refs/heads/{worktree.branch}", base)
    git("symbolic-ref", "HEAD", f"refs/heads/{worktree.branch}")
    return records
