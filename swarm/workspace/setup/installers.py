"""Finds the command that installs a repository's dependencies, and the files that it depends on."""

import re
import shlex
import shutil
import tomllib
from collections.abc import Collection

NPM_QUIET = "--no-audit --no-fund"
PNPM = "pnpm install --no-frozen-lockfile --config.confirmModulesPurge=false"
# For each ecosystem, the first file that is there decides. A lockfile may lag, as when a task adds a dependency.
INSTALLERS = (
    {"uv.lock": "uv sync", "poetry.lock": "poetry install --no-interaction"},
    {
        "pnpm-lock.yaml": PNPM,
        "pnpm-workspace.yaml": PNPM,
        "yarn.lock": "yarn install",
        "package-lock.json": f"{{ npm ci {NPM_QUIET} || npm install {NPM_QUIET}; }}",
        "npm-shrinkwrap.json": f"npm install {NPM_QUIET}",
        "package.json": f"npm install --no-package-lock {NPM_QUIET}",
    },
    {"Cargo.lock": "cargo fetch", "Cargo.toml": "cargo fetch"},
    {"go.sum": "go mod download"},
)
# Without a lockfile these may belong to a side of the project that the user never builds.
ONLY_IF_INSTALLED = {"package.json": "npm", "Cargo.toml": "cargo"}
LOCKFILES = (
    *("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Cargo.lock", "go.mod", "go.sum", "Gemfile.lock"),
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "composer.lock"),
)
MANIFESTS = (
    *LOCKFILES,
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", ".python-version", "environment.yml", "Cargo.toml"),
    *("package.json", "pnpm-workspace.yaml", ".npmrc", "Gemfile", "composer.json", "pom.xml", "build.gradle"),
    *("build.gradle.kts", ".pre-commit-config.yaml"),
)
# A command that runs one of these programs reads its files without naming them.
RECIPES = {"make": ("GNUmakefile", "Makefile", "makefile"), "just": ("justfile", "Justfile", ".justfile")}
REQUIREMENTS = re.compile(r"(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in)$")


def detect(names: Collection[str], pyproject: str = "") -> str:
    """For a tree with these top-level names. Empty if there is nothing to install."""
    missing = {name for name, program in ONLY_IF_INSTALLED.items() if name in names and not shutil.which(program)}
    commands = []
    for installers in INSTALLERS:
        if name := next((name for name in installers if name in names and name not in missing), None):
            commands.append(" ".join([installers[name], *_test_options(name, pyproject)]))
    return " && ".join(commands)


def manifests(paths: Collection[str], command: str) -> set[str]:
    """The usual ones at any depth, and any file that the command names, such as its script."""
    named = {word.removeprefix("./") for word in re.split(r"""[\s;&|<>()='"]+""", command)}
    named.update(*(RECIPES[program] for program in RECIPES.keys() & named))
    usual = (path for path in paths if path.endswith(MANIFESTS) and path.rpartition("/")[2] in MANIFESTS)
    lists = (path for path in paths if ("requirements" in path or "constraints" in path) and REQUIREMENTS.search(path))
    return {*usual, *lists, *(path for path in named if path in paths)}


def is_lockfile(path: str) -> bool:
    return path.rpartition("/")[2] in LOCKFILES


def _test_options(lockfile: str, pyproject: str) -> list[str]:
    """Left alone, uv and poetry skip the extras and groups where many projects keep pytest."""
    if lockfile not in ("uv.lock", "poetry.lock"):
        return []
    try:
        tables = tomllib.loads(pyproject)
        extras = _with_pytest(tables.get("project", {}).get("optional-dependencies", {}))
        groups = _with_pytest(tables.get("dependency-groups", {}))
        is_workspace = "workspace" in tables.get("tool", {}).get("uv", {})
    except (ValueError, AttributeError, TypeError):  # the installer will say what is wrong with it
        return []
    if lockfile == "poetry.lock":
        return [f"--extras {name}" for name in extras]
    wanted = [*(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups if name != "dev")]
    return ["--all-packages", *wanted] if is_workspace else wanted


def _with_pytest(lists: dict[str, object]) -> list[str]:
    return [shlex.quote(name) for name, wanted in lists.items() if "pytest" in str(wanted)]
