"""The variables that make tools work on a worktree, with swarm's caches, and leave the user's things alone."""

import os
from collections.abc import Mapping
from pathlib import Path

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
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "UV_COMPILE_BYTECODE": "1",
    "UV_LINK_MODE": "copy",
}
CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "UV_CACHE_DIR": "uv",
    "PIP_CACHE_DIR": "pip",
    "npm_config_cache": "npm",
    "npm_config_store_dir": "pnpm",
    "YARN_CACHE_FOLDER": "yarn",
    "YARN_GLOBAL_FOLDER": "yarn-global",
    "CARGO_HOME": "cargo",
    "GOMODCACHE": "go-modules",
    "GOCACHE": "go-build",
}


def for_worktree(inherited: Mapping[str, str], worktree: Worktree, cache: Path | None) -> dict[str, str]:
    """`cache` stands in for the user's caches, which a confined command cannot write to."""
    root, path = worktree.repo.root, worktree.path
    variables = {name: value for name, value in inherited.items() if name not in USERS_ENVIRONMENT} | UNATTENDED
    if cache:
        variables |= {name: str(cache / folder) for name, folder in CACHES.items()} | {"TMPDIR": "/tmp"}

    # The worktree's own environment, else the one that the user activated, else the one beside their code.
    environments = [path / ".venv", *([] if "VIRTUAL_ENV" in inherited else [root / ".venv", root / "venv"])]
    programs = [str(each / "bin") for each in environments if (each / "pyvenv.cfg").exists()][:1]
    variables["PATH"] = os.pathsep.join([*programs, inherited.get("PATH", os.defpath)])

    is_python = any((path / name).exists() for name in PYTHON_PROJECT)
    sources = [str(path / "src" if (path / "src").is_dir() else path)] if is_python else []
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [str(PYTHON_SITE), *sources, inherited.get("PYTHONPATH")]))
    return variables | {"PWD": str(path), "SWARM_CHECKOUT": str(root), "SWARM_WORKTREE": str(path)}


def program_folders(variables: Mapping[str, str]) -> list[Path]:
    """Where programs and libraries are found. They must stay visible even under a private /tmp."""
    entries = [*variables["PATH"].split(os.pathsep), *variables["PYTHONPATH"].split(os.pathsep)]
    folders = [Path(entry) for entry in entries if entry.startswith(("/tmp/", "/run/"))]
    return [folder.parent if folder.name == "bin" and len(folder.parts) > 3 else folder for folder in folders]
