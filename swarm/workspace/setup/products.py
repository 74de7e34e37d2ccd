"""Tells what a set-up made, from a look at the worktree before it and one after."""

import os
from pathlib import Path
from typing import NamedTuple

from swarm.workspace.litter import MANY_FILES, holds_any, is_among


class Look(NamedTuple):
    untracked: list[str]  # ignored or not; a folder with nothing tracked in it counts as one, and ends in a slash
    new: list[str]  # the files that a save would add
    edited: list[str]


class Products(NamedTuple):
    made: list[str]  # files and folders, which cleaning leaves alone
    loose: list[str]  # the files among them that git does not ignore, where they are few

    @property
    def barred(self) -> list[str]:
        """What may not land. A folder of a few generated files is no cache, so a task may add its own to it."""
        return [*(entry for entry in self.made if not holds_any(entry, self.loose)), *self.loose]

    def after(self, before: Look, now: Look, root: Path) -> "Products":
        def remain(paths: list[str]) -> set[str]:
            return {path for path in paths if is_among(path, now.untracked) and os.path.lexists(root / path)}

        earlier = set(before.untracked)
        made = remain(self.made) | {path for path in now.untracked if path not in earlier or is_among(path, self.made)}
        loose = remain(self.loose) | (set(now.new) - set(before.new))
        folders = [entry for entry in made if entry.endswith("/")]
        crowded = tuple(each for each in folders if sum(path.startswith(each) for path in loose) > MANY_FILES)
        return Products(
            # Bytecode would keep a deleted package's folder, and with it the package, alive.
            sorted(path for path in made if not path.endswith("__pycache__/")),
            sorted(path for path in loose if not path.startswith(crowded)),
        )


def opened(untracked: list[str], copies: list[str], root: Path) -> list[str]:
    """A folder that holds a copy is there before set-up, and would hide what that adds. Its contents stand for it."""
    entries = []
    for entry in untracked:
        if entry.endswith("/") and entry not in copies and holds_any(entry, copies):
            with os.scandir(root / entry) as found:
                inside = [entry + each.name + "/" * each.is_dir(follow_symlinks=False) for each in found]
            entries += opened(inside, copies, root)
        else:
            entries.append(entry)
    return entries
