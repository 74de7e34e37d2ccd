"""Figures as Markdown."""

import statistics
from collections.abc import Mapping, Sequence

from scripts.benchmarks.peers import VERSIONS


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float]) -> str:
    """The median, and the quartiles where there are enough samples for them."""
    if len(samples) < 3:
        return number(statistics.median(samples))
    low, median, high = statistics.quantiles(samples, n=4, method="inclusive")
    return f"{number(median)} ({number(low)} to {number(high)})"


def heading(*cells: str) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def contest(measure: str, samples: Mapping[str, Sequence[float]]) -> None:
    """A row of each contender's times, and how many times faster swarm is than the faster peer."""
    theirs = [statistics.median(samples[name]) for name in VERSIONS if name in samples]
    ratio = f"{number(min(theirs) / statistics.median(samples['swarm']))}x" if theirs else ""
    row(measure, *map(spread, samples.values()), ratio)
