"""The files that a task may change only with the user's leave."""

from collections.abc import Iterable, Sequence

from swarm import config, globs
from swarm.config import Settings
from swarm.workspace import hooks
from swarm.workspace.repo import Repo


def forbidden(repo: Repo, settings: Settings, changed: Iterable[str], may_change: Sequence[str]) -> list[str]:
    """Case does not count: on macOS, a new Swarm.toml would be read as the settings."""
    patterns = [pattern.lower() for pattern in _patterns(repo, settings)]
    return [path for path in changed if globs.matches(path.lower(), patterns) and not globs.matches(path, may_change)]


def _patterns(repo: Repo, settings: Settings) -> list[str]:
    """The default covers hooks and settings wherever this repository keeps them. A user's own list is all there is."""
    if settings.protected != config.PROTECTED:
        return settings.protected
    places = [*hooks.sources(repo), (repo.root / config.FILE).resolve()]
    return [*config.PROTECTED, *(str(path.relative_to(repo.root)) for path in places if repo.root in path.parents)]
