"""The merge queue's decisions, as pure functions.

Submitted tasks are stacked on the target, each a merge commit on the one before. Position n stands for the tree
with the first n + 1 tasks in it.
"""

from collections.abc import Collection, Sequence
from enum import Enum
from typing import NamedTuple


class Known(Enum):
    NOTHING = "not checked"
    PASSED = "accepted"
    FAILED = "failed, but may be run again"
    CONDEMNED = "failed often enough to blame"


class Step(NamedTuple):
    land: int = 0  # how many tasks, from the bottom
    blame: bool = False  # the bottom task
    check: Sequence[int] = ()  # every position that should be under check now; any other check is moot


def decide(stack: Sequence[Known], running: Collection[int], batch: int, max_checks: int) -> Step:
    passed = [n for n, known in enumerate(stack) if known is Known.PASSED]
    if landable := [n for n in passed if n < batch]:
        return Step(land=max(landable) + 1)
    if stack and stack[0] is Known.CONDEMNED:
        return Step(blame=True)

    failure = next((n for n, known in enumerate(stack) if known in (Known.FAILED, Known.CONDEMNED)), len(stack))
    checks = sorted(n for n in running if n < failure or n == 0)
    if failure < min(batch, len(stack)):
        if Known.CONDEMNED not in stack:  # it may be a flake, and halving would give that more chances to blame
            return Step(check=checks or [failure])
        # The culprit is at or below the failure. Halve that, down to one task on the target itself.
        return Step(check=checks or [max(0, (failure + 1) // 2 - 1)])

    if stack and not any(n < batch for n in checks):
        checks = [min(batch, len(stack)) - 1, *checks][:max_checks]
    # Check ahead, assuming that the batches in front pass.
    top = max([*checks, *passed], default=-1)
    while len(checks) < max_checks and top < len(stack) - 1 and failure == len(stack):
        top = min(top + batch, len(stack) - 1)
        checks.append(top)
    return Step(check=checks)


class Entry(NamedTuple):
    """A task, as far as its turn in the queue is concerned."""

    number: int
    conflicts: int
    submitted_at: float
    paths: Collection[str]

    @property
    def starving(self) -> bool:
        return self.conflicts >= 2

    @property
    def turn(self) -> tuple[bool, float, int]:
        return not self.starving, 0 if self.starving else self.submitted_at, self.number


def gives_way(entry: Entry, to: Entry) -> bool:
    """A task that has conflicted twice lands next: while it is mended, landings that touch its files wait."""
    return to.starving and to.turn < entry.turn and not set(entry.paths).isdisjoint(to.paths)
