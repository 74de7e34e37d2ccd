"""What the demo sets out to show. A thing is claimed only if the run's own events bear it out."""

from collections.abc import Iterable
from typing import NamedTuple

from swarm.api import Event
from swarm.demo.script import REPORT, SUMS, THOUSANDS

Happening = tuple[str, str]  # a kind of event, and its task


class Finding(NamedTuple):
    name: str
    text: str
    proof: list[tuple[Happening, Happening]]  # in each pair, the first must come before the second


FINDINGS = [
    Finding(
        "Parallel work",
        f"Two teammates worked on {SUMS} and {THOUSANDS} at once, each in a git worktree of its own.",
        [(("claimed", SUMS), ("submitted", THOUSANDS)), (("claimed", THOUSANDS), ("submitted", SUMS))],
    ),
    Finding(
        "A dependency",
        f"{REPORT} needs the code of {SUMS}, so it began only once that had landed.",
        [(("landed", SUMS), ("claimed", REPORT))],
    ),
    Finding(
        "A bad change refused",
        f"The first try at {THOUSANDS} broke a test of refunds. It was refused, and only the mended one landed.",
        [(("refused", THOUSANDS), ("submitted", THOUSANDS)), (("submitted", THOUSANDS), ("landed", THOUSANDS))],
    ),
    Finding(
        "A conflict resolved",
        f"{THOUSANDS} and {REPORT} both added to CHANGELOG.md. The second went back, was resolved, and then landed.",
        [(("landed", THOUSANDS), ("returned", REPORT)), (("returned", REPORT), ("landed", REPORT))],
    ),
]


def borne_out(events: Iterable[Event]) -> list[Finding]:
    story = [(event["kind"], event["task"]) for event in events]

    def precedes(first: Happening, second: Happening) -> bool:
        return first in story and second in story and story.index(first) < story.index(second)

    return [finding for finding in FINDINGS if all(precedes(*pair) for pair in finding.proof)]
