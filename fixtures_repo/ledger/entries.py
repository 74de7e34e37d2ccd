"""What was spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    what: str
    category: str
    cents: int  # a refund is negative


def total(entries):
    return sum(entry.cents for entry in entries)
