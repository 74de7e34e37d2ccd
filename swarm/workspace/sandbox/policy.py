"""What a confined command may reach. This is data; `bubblewrap.py` enforces it."""

import enum
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

TMP = Path("/tmp")


class Access(enum.Enum):
    HIDDEN = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()


class Policy(NamedTuple):
    places: Mapping[Path, Access]  # real paths, each with all below it; the most specific one wins
    stand_ins: Mapping[Path, bytes]  # files that show this in place of what they hold
    tmp: Path  # shown as /tmp, where that is hidden
    network: bool

    def access(self, path: Path) -> Access:
        """For a real path. What no rule names can be read."""
        return next((self.places[each] for each in (path, *path.parents) if each in self.places), Access.READ)


def places(*, hidden: Iterable[Path], readable: Iterable[Path], writable: Iterable[Path]) -> dict[Path, Access]:
    """Those that exist. A path that is named twice gets the wider access."""
    rules = ((hidden, Access.HIDDEN), (readable, Access.READ), (writable, Access.WRITE))
    return {path.resolve(): access for paths, access in rules for path in paths if os.path.exists(path)}
