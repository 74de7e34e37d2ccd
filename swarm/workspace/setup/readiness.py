"""Makes a worktree ready to work in: copied files, and installed dependencies."""

import contextlib
import dataclasses
import hashlib
import os
import re
import shlex
from collections.abc import Callable, Collection
from pathlib import Path

from swarm.config import Settings
from swarm.files import read_plain, remove
from swarm.stopping import Stop
from swarm.workspace import environment, litter
from swarm.workspace.setup import copies, installers
from swarm.workspace.shell import Ran, Shell
from swarm.workspace.worktree import Worktree

MAX_MANIFEST_BYTES = 200 << 20
PIP_INSTALL = re.compile(r"\bpip3? .*\b(install|sync)\b")
MAKES_ENVIRONMENT = re.compile(r"(^|\s)(venv|virtualenv)(\s|;|$)")
WRITES_TO_GIT = re.compile(r"(?im)^(?=.*\.git/(config|hooks))(?=.*read-only file ?system)")
NO_HOOKS = (  # in place of the sandbox's own hint, since `writable` would open the user's git settings
    "\n[swarm: Set-up may not install git hooks or change git's settings, and need not: swarm runs the hooks of the "
    "user's checkout. The user can leave that step out, as with npm's --ignore-scripts.]"
)
UNATTENDED = {
    "HUSKY": "0",  # its `prepare` script writes to git's config, which all worktrees share
    "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
}


def setup_command(settings: Settings, names: Collection[str], pyproject: str = "") -> str:
    """For a tree with these top-level names. Empty if there is nothing to do."""
    return installers.detect(names, pyproject) if settings.setup is None else settings.setup


def prepare(shell: Shell, new_log: Callable[[], Path], stop: Stop, *, keep_lockfiles: bool = False) -> Ran | None:
    """Does only what is out of date, and gives the set-up's run if that failed.

    It follows a checkout or a snapshot, so the index names every file and nothing has to be searched for.
    """
    worktree = shell.worktree
    if _needs_nothing(worktree, shell.settings):
        return None
    tracked = set(worktree.git.names("ls-files", "-z"))
    command = setup_command(shell.settings, tracked, _read(worktree.path / "pyproject.toml").decode(errors="replace"))
    if worktree.notes.get("adapted") and command != worktree.notes.get("setup"):
        worktree.note(adapted={})  # another command starts from fresh copies
    originals = copies.update(worktree, shell.settings.copy_, tracked)
    notes, products = worktree.notes, worktree.products
    made = [name for name in products.made if not litter.holds_any(name, tracked) and _exists(worktree, name)]
    intact = made == products.made and all(_exists(worktree, name) for name in products.loose)
    if intact and notes.get("fingerprint", "") == _fingerprint(worktree, command, tracked):
        return None
    if command != notes.get("setup"):  # what another command made would only mislead
        for name in made:
            remove(worktree.path / name)
    worktree.note(setup=command, fingerprint=None)
    with worktree.installing(keep=installers.is_lockfile if keep_lockfiles else None):
        failed = _install(shell, command, new_log, stop) if command else None
    if not failed:
        adapted = copies.changed_since(worktree, originals)
        worktree.note(fingerprint=_fingerprint(worktree, command, tracked), adapted=adapted)
    return failed


def _needs_nothing(worktree: Worktree, settings: Settings) -> bool:
    """Told without git, since in a large repository even reading the index takes a while."""
    names = os.listdir(worktree.path)
    has_copies = settings.copy_ or copies.may_apply(worktree.repo.root, names)
    return not (has_copies or setup_command(settings, names) or worktree.extras or worktree.notes.get("setup"))


def _install(shell: Shell, command: str, new_log: Callable[[], Path], stop: Stop) -> Ran | None:
    shell = dataclasses.replace(shell, network=True, registries=True, variables={**shell.variables, **UNATTENDED})
    if shell.confined:
        environment.carry_over_cargo_settings(shell.worktree, shell.cache)
    script = command
    has_own = MAKES_ENVIRONMENT.search(command) or (shell.worktree.path / ".venv/bin/python").exists()
    if PIP_INSTALL.search(command) and not has_own:
        # As it stands it would install into the user's environment, and point that at this worktree.
        script = f"python3 {shlex.quote(str(environment.PYTHON_SITE / 'swarm_venv.py'))} && hash -r && {{ {command}\n}}"
    ran = shell.run(script, new_log(), shell.settings.check_seconds, stop)
    if ran.ok:
        return None
    origin = "was found from the repository's files" if shell.settings.setup is None else "is the user's own"
    cure = 'The user can change it with `setup` in swarm.toml; `setup = ""` runs none.'
    hint = NO_HOOKS if shell.confined and WRITES_TO_GIT.search(ran.output()) else ran.hint
    return ran._replace(hint=f"{hint}\n[swarm: The set-up command `{command}` {origin}. {cure}]")


def _fingerprint(worktree: Worktree, command: str, tracked: Collection[str]) -> str:
    if not command:
        return ""
    digest = hashlib.sha256(command.encode())
    for name in sorted(installers.manifests(tracked, command)):
        digest.update(os.fsencode(name) + hashlib.sha256(_read(worktree.path / name)).digest())
    return digest.hexdigest()


def _read(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        return read_plain(path, MAX_MANIFEST_BYTES)
    return b""


def _exists(worktree: Worktree, name: str) -> bool:
    return copies.is_inside(worktree, name) and os.path.lexists(worktree.path / name)
