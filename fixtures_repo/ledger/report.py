"""The report, as plain text."""

from ledger.entries import total
from ledger.money import format_cents


def line(label, cents):
    return f"{label:<20}{format_cents(cents):>12}"


def render(entries):
    lines = [line(entry.what, entry.cents) for entry in entries]
    return "\n".join([*lines, line("Total", total(entries))])
