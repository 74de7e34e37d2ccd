"""Brings a worktree the files of the user's checkout that git does not track."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from swarm.errors import SwarmError
from swarm.files import remove
from swarm.workspace.git import Git
from swarm.workspace.litter import MANY_FILES, holds_any
from swarm.workspace.worktree import Worktree

INCLUDE = ".worktreeinclude"
# A pattern such as `.env` is not meant for these, and searching them is slow.
DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", ".tox", ".nox")
# What `pip install -e` writes into a checkout, and the package then cannot be imported without.
GENERATED = ("*/_version.py", "*/version.py", "*/__version__.py", "*.egg-info/*")
Stamp = list[int] | None  # changes when a file does; None for what is no file


def update(worktree: Worktree, patterns: list[str], tracked: Collection[str]) -> dict[str, Stamp]:
    """Gives the stamp of each file's original."""
    root = worktree.repo.root
    names = {*_named(worktree.repo.git, patterns), *_generated(worktree.repo.git, tracked)}
    before, brought = worktree.notes.get("brought", []), _shortened(names, tracked)
    for stale in set(before) - set(brought):
        if not holds_any(stale, tracked) and is_inside(worktree, stale):
            remove(worktree.path / stale)
    if brought != before:  # first, so that no kill leaves a copy that passes for an edit
        worktree.note(brought=brought)
    originals = {name: _stamp(root / name) for name in names if name not in tracked}
    adapted = worktree.notes.get("adapted", {})
    if any(stamps != [originals.get(name), _stamp(worktree.path / name)] for name, stamps in adapted.items()):
        worktree.note(adapted={}, fingerprint=None)  # a fresh copy lacks what set-up did to it
        adapted = {}
    for name in originals:
        if name not in adapted and is_inside(worktree, name):
            try:
                _copy(root, name, worktree.path / name, names)
            except (FileNotFoundError, FileExistsError, NotADirectoryError):
                continue  # the user has just deleted it, or the branch has a file where its folder would be
            except PermissionError:
                raise SwarmError(f"{root / name} cannot be copied.", "Make it readable, or narrow `copy`.") from None
    return originals


def changed_since(worktree: Worktree, originals: dict[str, Stamp]) -> dict[str, list[Stamp]]:
    """The copies that set-up has adapted, as by adding a port to `.env`, with the stamps of original and copy."""
    stamps = {name: [original, _stamp(worktree.path / name)] for name, original in originals.items()}
    return {name: pair for name, pair in stamps.items() if all(pair) and pair[0] != pair[1]}


def may_apply(root: Path, names: Collection[str]) -> bool:
    """Whether there can be anything to bring with no `copy`, for a tree with these top-level names."""
    return (root / INCLUDE).is_file() or _uses_the_users_python(names)


def _uses_the_users_python(names: Collection[str]) -> bool:
    """A project with a lockfile gets an environment of its own, and generates its own files."""
    return ("pyproject.toml" in names or "setup.py" in names) and not ("uv.lock" in names or "poetry.lock" in names)


def _named(git: Git, patterns: list[str]) -> list[str]:
    include = git.folder / INCLUDE
    lines = include.read_text(errors="surrogateescape").splitlines() if include.is_file() else []
    lines = [line.replace("./", "/", 1) if line.startswith("./") else line for line in (*lines, *patterns)]
    if not (lines := [line for line in lines if line.strip() and not line.startswith("#")]):
        return []
    words = {word for line in lines for word in line.split("/")}
    skipped = [f":(exclude,glob)**/{name}/**" for name in DEPENDENCY_FOLDERS if name not in words]
    found = git.names("ls-files", "-z", "-oi", *(f"--exclude={line}" for line in lines), "--", ".", *skipped)
    return [name for name in found if not name.endswith("/")]


def _generated(git: Git, tracked: Collection[str]) -> list[str]:
    if not _uses_the_users_python(tracked):
        return []
    packages = {os.path.dirname(name) for name in tracked if name.endswith("/__init__.py")}
    tops = {"", "src", "lib", *map(os.path.dirname, packages)} - packages
    paths = (path for pattern in GENERATED for top in tops for path in (git.folder / top).glob(pattern))
    names = [name for path in paths if (name := str(path.relative_to(git.folder))) not in tracked]
    wanted = [f":(literal){name}" for name in names]
    return git.names("ls-files", "-z", "-oi", "--exclude-standard", "--", *wanted) if wanted else []


def _shortened(names: Collection[str], tracked: Collection[str]) -> list[str]:
    """A large folder with nothing tracked in it stands for its files."""
    counts = Counter(f"{folder}/" for name in names for folder in PurePosixPath(name).parents[:-1])
    folders: tuple[str, ...] = ()
    for folder in sorted(counts):
        if counts[folder] > MANY_FILES and not folder.startswith(folders) and not holds_any(folder, tracked):
            folders += (folder,)
    return sorted([*folders, *(name for name in names if not name.startswith(folders))])


def is_inside(worktree: Worktree, name: str) -> bool:
    """A task may have made one of its folders a link."""
    folder = (worktree.path / name).parent
    return os.path.realpath(folder) == str(folder)


def _copy(root: Path, name: str, copy: Path, names: Collection[str]) -> None:
    """A link stays one where it leads to a folder or to another copy. Else what it leads to is copied."""
    source = root / name
    if source.is_symlink() and (source.is_dir() or os.path.relpath(os.path.realpath(source), root) in names):
        real = source.resolve()
        _clear(copy)
        copy.symlink_to(os.path.relpath(real, source.parent) if real.is_relative_to(root) else real)
    elif source.is_file() and _differs(source, copy):
        _clear(copy)
        shutil.copy2(source, copy)


def _clear(copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    remove(copy)


def _differs(source: Path, copy: Path) -> bool:
    return copy.is_symlink() or _stamp(copy) != _stamp(source)


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_mode] if stat.S_ISREG(status.st_mode) else None
