"""What `task import` and `clean` answer with. They stand apart, so that naming them loads neither operation."""

from typing import TypedDict


class ImportedTask(TypedDict):
    id: str  # in a dry run, the one that it would get
    title: str


class Imported(TypedDict):
    dry_run: bool
    tasks: list[ImportedTask]
    skipped: int  # ticked, done or closed
    notes: list[str]  # what was guessed or ignored


class Removed(TypedDict):
    what: str  # worktree, cache or checks
    path: str
    bytes: int


class Kept(TypedDict):
    name: str
    why: str


class Cleaned(TypedDict):
    dry_run: bool
    folders: list[Removed]
    branches: list[str]
    kept: list[Kept]
