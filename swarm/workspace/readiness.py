"""Makes a worktree ready to work in: submodules, copied files, and installed dependencies."""

import dataclasses
import hashlib
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from swarm.config import Settings
from swarm.files import remove
from swarm.stopping import Stop
from swarm.workspace import submodules
from swarm.workspace.shell import Ran, Shell
from swarm.workspace.worktree import Worktree

# For each ecosystem, the first lockfile that is there decides.
INSTALLERS = (
    {"uv.lock": "uv sync", "poetry.lock": "poetry install --no-interaction"},
    {
        "pnpm-lock.yaml": "pnpm install --no-frozen-lockfile",
        "yarn.lock": "yarn install",
        "package-lock.json": "{ npm ci --no-audit --no-fund || npm install --no-audit --no-fund; }",
    },
    {"Cargo.lock": "cargo fetch"},
    {"go.sum": "go mod download"},
)
MANIFESTS = (
    *(lockfile for installers in INSTALLERS for lockfile in installers),
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "Pipfile*", "package.json"),
    *("pnpm-workspace.yaml", "Cargo.toml", "go.mod", "Gemfile*", "composer.*", ".pre-commit-config.yaml"),
)


def setup_command(settings: Settings, names: Collection[str]) -> str:
    """For a tree with these top-level names. Empty if there is nothing to do."""
    if settings.setup is not None:
        return settings.setup
    found = (next((each[name] for name in each if name in names), None) for each in INSTALLERS)
    return " && ".join(filter(None, found))


def prepare(shell: Shell, new_log: Callable[[], Path], stop: Stop, *, keep_lockfiles: bool = False) -> Ran | None:
    """Does only what is out of date. Gives the set-up's run if that failed."""
    worktree = shell.worktree
    submodules.update(worktree)
    _copy(worktree, shell.settings.copy_)
    command = setup_command(shell.settings, [path.name for path in worktree.path.iterdir()])
    if not command or worktree.notes.get("setup") == _fingerprint(worktree, command):
        return None
    before = set(worktree.untracked())
    edited = set(_edited(worktree))
    worktree.note(setup=None)
    installer = dataclasses.replace(shell, network=True, registries=True)
    try:
        ran = installer.run(command, new_log(), shell.settings.check_seconds, stop)
    finally:
        worktree.note(extras=sorted({*worktree.extras, *(set(worktree.untracked()) - before)}))
    if not keep_lockfiles and (rewritten := set(_edited(worktree)) - edited):
        worktree.git("checkout-index", "-f", "-z", "--stdin", feed="\0".join(rewritten))
    if ran.ok:
        worktree.note(setup=_fingerprint(worktree, command))
    return None if ran.ok else ran


def _edited(worktree: Worktree) -> list[str]:
    return worktree.git.names("ls-files", "-z", "--modified")


def _fingerprint(worktree: Worktree, command: str) -> str:
    digest = hashlib.sha256(command.encode())
    patterns = (f":(glob)**/{name}" for name in MANIFESTS)
    names = sorted(set(worktree.git.names("ls-files", "-z", "-co", "--exclude-standard", "--", *patterns)))
    for name in names:
        if (path := worktree.path / name).is_file() and not path.is_symlink():
            with path.open("rb") as file:
                digest.update(name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def _copy(worktree: Worktree, patterns: list[str]) -> None:
    """Brings the user's untracked files that `copy` or .worktreeinclude names."""
    root = worktree.repo.root
    include = root / ".worktreeinclude"
    wanted = [*(f"--exclude={each}" for each in patterns), *([f"--exclude-from={include}"] * include.is_file())]
    if not wanted:
        return
    names = [name for name in worktree.repo.git.names("ls-files", "-z", "-oi", *wanted) if not name.endswith("/")]
    tracked = set(worktree.git.names("ls-files", "-z")) if names else set()
    names = [name for name in names if name not in tracked]
    if not set(names) <= set(worktree.extras):
        worktree.note(extras=sorted({*worktree.extras, *names}))
    for name in names:
        source, copy = root / name, worktree.path / name
        if source.is_file() and copy.parent.resolve().is_relative_to(worktree.path) and _differs(source, copy):
            copy.parent.mkdir(parents=True, exist_ok=True)
            remove(copy)
            shutil.copy2(source, copy)


def _differs(source: Path, copy: Path) -> bool:
    if copy.is_symlink() or not copy.exists():
        return True
    old, new = copy.stat(), source.stat()
    return (old.st_size, old.st_mtime_ns) != (new.st_size, new.st_mtime_ns)
