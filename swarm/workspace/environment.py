"""The variables that make tools work on a worktree, with swarm's caches, and leave the user's things alone."""

import contextlib
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from swarm.workspace import filters
from swarm.workspace.worktree import Worktree

PYTHON_SITE = Path(__file__).with_name("python_site")
PYTHON_PROJECT = ("pyproject.toml", "setup.py", "setup.cfg")
# With these, package managers would install into the user's own environment.
USERS_ENVIRONMENT = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "UV_PROJECT", "CARGO_TARGET_DIR", "OLDPWD")
UNATTENDED = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "PAGER": "cat",
    "NO_COLOR": "1",
    # Python would trust its bytecode after an edit of the same size within the same second.
    "PYTHONDONTWRITEBYTECODE": "1",
    "POETRY_VIRTUALENVS_CREATE": "true",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "COREPACK_ENABLE_AUTO_PIN": "0",  # it would edit package.json
    "UV_COMPILE_BYTECODE": "1",
    "UV_LINK_MODE": "copy",
}
CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",
    "COREPACK_HOME": "corepack",
    "POETRY_CACHE_DIR": "poetry",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
}
# What a tool downloads once and then only reads, with no network to get it again. The user's own is used, if any.
DOWNLOADS = {
    "PRE_COMMIT_HOME": ("XDG_CACHE_HOME", ".cache", "pre-commit"),
    "PLAYWRIGHT_BROWSERS_PATH": ("XDG_CACHE_HOME", ".cache", "ms-playwright"),
    "CYPRESS_CACHE_FOLDER": ("XDG_CACHE_HOME", ".cache", "Cypress"),
    "UV_PYTHON_INSTALL_DIR": ("XDG_DATA_HOME", ".local/share", "uv/python"),
}


def for_worktree(inherited: Mapping[str, str], worktree: Worktree, cache: Path | None) -> dict[str, str]:
    """`cache` stands in for the user's caches, which a confined command cannot write to."""
    root, path = worktree.repo.root, worktree.path
    variables = {name: value for name, value in inherited.items() if name not in USERS_ENVIRONMENT} | UNATTENDED
    if (path / "poetry.lock").exists():  # poetry would install into it
        variables.pop("CONDA_PREFIX", None)
    if cache:
        variables |= _caches(inherited, worktree, cache)

    # The worktree's own environment, which set-up may be about to make; then the user's.
    theirs = [Path(inherited["VIRTUAL_ENV"])] if inherited.get("VIRTUAL_ENV") else [root / ".venv", root / "venv"]
    environments = [path / ".venv", *[each for each in theirs if (each / "pyvenv.cfg").exists()][:1]]
    programs = [str(each / "bin") for each in environments]
    variables["PATH"] = os.pathsep.join([*programs, inherited.get("PATH", os.defpath)])
    variables["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(PYTHON_SITE), _sources(path), inherited.get("PYTHONPATH")])
    )
    # From a linked worktree, the user's environment may still lead to the main one.
    common = worktree.repo.common
    variables["SWARM_MAIN_CHECKOUT"] = str(common.parent if common.name == ".git" else root)
    return variables | {"PWD": str(path), "SWARM_CHECKOUT": str(root), "SWARM_WORKTREE": str(path)}


def carry_over_cargo_settings(worktree: Worktree, cache: Path) -> None:
    """Mirrors, registries and linkers. Cargo keeps them in the home that it also writes to."""
    theirs, ours = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"), cache / CACHES["CARGO_HOME"]
    if theirs.name == ".cargo" and worktree.path.is_relative_to(theirs.parent):
        return  # it finds them by walking up, and would take every flag twice
    for name in ("config", "config.toml"):
        if (theirs / name).is_file() and not ours.is_symlink():
            ours.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(FileExistsError):
                (ours / name).symlink_to(theirs / name)


def _caches(inherited: Mapping[str, str], worktree: Worktree, cache: Path) -> dict[str, str]:
    variables = {name: str(cache / folder) for name, folder in CACHES.items()} | {"TMPDIR": "/tmp"}
    for name, (base, default, folder) in DOWNLOADS.items():
        theirs = Path(inherited.get(base) or Path.home() / default, folder)
        variables[name] = inherited.get(name) or str(theirs if theirs.is_dir() else cache / folder)
    if any((worktree.path / name).exists() for name in ("pnpm-lock.yaml", "pnpm-workspace.yaml")):
        variables["npm_config_store_dir"] = str(cache / "pnpm/store")  # only here, as npm warns of it
    if filters.has_lfs(worktree.repo):  # even `git status` has it write there
        count = int(inherited.get("GIT_CONFIG_COUNT") or 0)
        variables |= {f"GIT_CONFIG_KEY_{count}": "lfs.storage", f"GIT_CONFIG_VALUE_{count}": "/tmp/lfs"}
        variables["GIT_CONFIG_COUNT"] = str(count + 1)
    return variables


def _sources(path: Path) -> str | None:
    """Where the project's packages are. They come first, in case the user has installed a copy."""
    if not any((path / name).exists() for name in PYTHON_PROJECT):
        return None
    source = path / "src"
    holds_packages = any(source.glob("**/*.py")) and not (source / "__init__.py").exists()
    folders = [source, path] if holds_packages else [path]
    return next((str(folder) for folder in folders if not _hides_standard_module(folder)), None)


def _hides_standard_module(folder: Path) -> bool:
    """Such as `src/types.py`, which is imported as `src.types`. With its folder first, Python could not even start."""
    names = [*(path.stem for path in folder.glob("*.py")), *(path.parent.name for path in folder.glob("*/__init__.py"))]
    return not sys.stdlib_module_names.isdisjoint(names)


def program_folders(variables: Mapping[str, str]) -> list[Path]:
    """Where programs and libraries are found. They must stay visible even under a private /tmp."""
    entries = [*variables["PATH"].split(os.pathsep), *variables["PYTHONPATH"].split(os.pathsep)]
    folders = [Path(entry) for entry in entries if entry.startswith(("/tmp/", "/run/"))]
    return [folder.parent if folder.name == "bin" and len(folder.parts) > 3 else folder for folder in folders]
