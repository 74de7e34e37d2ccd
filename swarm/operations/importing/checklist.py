"""Markdown checklists."""

import re
import textwrap

from swarm.operations.importing.entries import Entry, Fault, require_room
from swarm.text import listing

BULLET = r"(?:[-*+\u2013\u2014]\s|\d{1,9}[.)]\s|[•◦▪‣·●○■\uf0b7])"
BOX = r"(?P<box>\\?\[\s{0,3}[xX✓✔/~?!>*-]?\s?\\?\](?!\(|: *http)|[☐□⬜☑☒✅])\ufe0f?"
# Before a box, any signs and numbers are a bullet: `a.`, `(1)`, `1.2`, `→`, `>` or `##`, but not the ** of bold.
LEAD = r"(?:[^\w`\"'|</~\[☐□⬜☑☒✅]|\d|[a-zA-Z]{1,3}[.)]){0,40}?(?<!\*\*)"
ITEM = re.compile(rf"\s*+{LEAD}{BOX}(?P<title>.*)")
PLAIN_ITEM = re.compile(rf"\s*+{BULLET}(?P<box>)(?P<title>(?![-*\s]*$|\s*+\[ ?\]\s*$).*)")  # not * * *, or - [ ]
FENCE = re.compile(r"\s*+(`{3,}+(?!.*`)|~{3,})")
FRONT_MATTER = re.compile(r"---\n(?:[\w-]+:.*\n(?: *- [^\[\n].*\n)*+)++---\n")
OPEN, TICKED = ("", "☐", "□", "⬜"), ("x", "X", "✓", "✔", "☑", "☒", "✅")


def read(text: str, notes: list[str]) -> list[Entry]:
    """In a list that has no boxes at all, every bullet is a task."""
    lines = text.split("\n")
    front_matter = FRONT_MATTER.match(text)
    start = front_matter[0].count("\n") if front_matter else 0
    return _items(lines, start, ITEM, notes) or _items(lines, start, PLAIN_ITEM, notes)


def _items(lines: list[str], at: int, pattern: re.Pattern[str], notes: list[str]) -> list[Entry]:
    entries, passed_over = [], []
    while at < len(lines):
        item = pattern.match(lines[at])
        end = _end_of_body(lines, at) if item else _end_of_other_text(lines, at)
        if item:
            ticked = _is_ticked(item, at)
            title, body = item["title"].strip(), textwrap.dedent("\n".join(lines[at + 1 : end]))
            if title or body.strip():
                entries.append(Entry(f"line {at + 1}", ("title", "body", "done"), (title, body, ticked)))
                require_room(entries)
            if ticked:
                passed_over += [inner for inner in range(at + 1, end) if _is_open(lines[inner])]
        elif PLAIN_ITEM.match(lines[at]):
            passed_over.append(at)
        at = end
    if entries and passed_over:
        where = listing([str(at + 1) for at in passed_over])
        notes.append(f"Bullets with no box, or under a ticked item, are not tasks: line {where}.")
    return entries


def is_item(line: str) -> bool:
    return bool(ITEM.match(line) or PLAIN_ITEM.match(line))


def _mark(item: re.Match[str]) -> str:
    return item["box"].strip("[]\\").strip()


def _is_open(line: str) -> bool:
    item = ITEM.match(line)
    return item is not None and _mark(item) in OPEN


def _is_ticked(item: re.Match[str], at: int) -> bool:
    if _mark(item) not in (*OPEN, *TICKED):
        raise Fault(f"line {at + 1}", f"`{item['box']}` could mean done or not done.", "Write [ ] or [x].")
    return _mark(item) in TICKED


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _end_of_body(lines: list[str], at: int) -> int:
    """As in Markdown, one stray space before a bullet does not nest it."""
    margin = _indent(lines[at])
    for end in range(at + 1, len(lines)):
        line = lines[end]
        if line.strip() and _indent(line) <= margin + is_item(line):
            return end
    return len(lines)


def _end_of_other_text(lines: list[str], at: int) -> int:
    """What stands in a block of code or in a comment is an example, not a task."""
    if fence := FENCE.match(lines[at]):
        closing, start = fence[1], at + 1
    elif lines[at].lstrip().startswith("<!--"):
        closing, start = "-->", at
    else:
        return at + 1
    for end in range(start, len(lines)):
        if lines[end].lstrip().startswith(closing) if fence else closing in lines[end]:
            return end + 1
    raise Fault(f"line {at + 1}", "What opens here is never closed, and would hide the rest.", f"Add {closing}.")
