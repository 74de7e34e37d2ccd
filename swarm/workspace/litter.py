"""What tools leave behind. It never lands, even where the repository forgot to ignore it."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from swarm.workspace.repo import Repo

PATTERNS = (
    *("__pycache__/", "*.pyc", "*.egg-info/", ".venv/", ".tox/", ".nox/", ".coverage", ".hypothesis/"),
    *(".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".pnpm-store/", ".DS_Store"),
    *(".eslintcache", "*.tsbuildinfo", ".nyc_output/", ".turbo/", ".gradle/"),
    *(".aider*", "/.claude/settings.local.json", ".swarm-tmp-*"),
)
MANY_FILES = 100  # beyond this a folder stands for its files, as each pattern slows every git command
# A folder of any name that says what it is: a cache such as cargo's, or a virtual environment at the top.
SIGN = re.compile(r"(.+/)CACHEDIR\.TAG|([^/]+/)pyvenv\.cfg")


def excludes(repo: Repo, extras: Iterable[str]) -> str:
    """The text of an excludes file. Git reads one such file, so the user's own patterns are carried over."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    try:
        own = Path(repo.config.get("core.excludesfile", default)).expanduser().read_text(errors="replace")
    except OSError:
        own = ""
    return "\n".join([own, *PATTERNS, *map(pattern, extras)]) + "\n"


def pattern(path: str) -> str:
    """Matches this path alone."""
    return "/" + re.sub(r"([*?\[\\ ])", r"\\\1", path).replace("\n", "?")


def caches(new_files: Iterable[str]) -> list[str]:
    return [sign[1] or sign[2] for path in new_files if (sign := SIGN.fullmatch(path))]


def is_among(path: str, entries: Iterable[str]) -> bool:
    """An entry that ends in a slash is a folder."""
    return any(path == entry or (entry.endswith("/") and path.startswith(entry)) for entry in entries)


def holds_any(entry: str, paths: Collection[str]) -> bool:
    return any(path.startswith(entry) for path in paths) if entry.endswith("/") else entry in paths
