"""JSON and JSON Lines: any run of objects, or of lists of them."""

import bisect
import json
import json.scanner
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from swarm.errors import SwarmError
from swarm.operations.importing.entries import NAMES, Entry, Fault, plain, require_room

BEGINNING = re.compile(r'\s*(\{|\[\s*(\{|"|\]\s*$))')
BETWEEN = re.compile(r"[\s,]*")
LISTS = ("tasks", "issues", "items", "todos", "backlog", "data")
MAX_SIGNS = 2_000_000
EXAMPLE = 'Write each task as an object, such as {"title": "Add CSV export"}.'


class Object(NamedTuple):
    """A JSON object that knows where it began, and keeps a name that is given twice."""

    offset: int
    pairs: list[tuple[str, Any]]


def read(text: str, notes: list[str]) -> list[Entry]:
    # The scanner that tells positions is slow, and these signs are quick to count.
    if sum(map(text.count, "{[,")) > MAX_SIGNS:
        raise SwarmError(f"This is over the limit of {MAX_SIGNS:,} commas and brackets.", "Split it.")
    line_ends = [match.start() for match in re.finditer("\n", text)]
    entries: list[Entry] = []
    found: list[tuple[int, Any]] = []
    for offset, value in _values(text):
        found += [(offset, task) for task in _tasks(value)]
        require_room(found)
    lines = [bisect.bisect_left(line_ends, getattr(task, "offset", offset)) + 1 for offset, task in found]
    share_lines = len(set(lines)) < len(lines)
    for number, (line, (_, task)) in enumerate(zip(lines, found, strict=True), 1):
        place = f"line {line}, task {number}" if share_lines else f"line {line}"
        if not isinstance(task, Object):
            raise Fault(place, "This is not a task.", EXAMPLE)
        entries.append(Entry(place, tuple(name for name, _ in task.pairs), [value for _, value in task.pairs]))
    return entries


def _tasks(value: Any) -> list[Any]:
    """A list, a task by itself, or a wrapper such as {"tasks": […]}."""
    if isinstance(value, Object):
        for name, inner in value.pairs:
            if plain(name) in LISTS and isinstance(inner, list) and _is_wrapper(value, inner):
                return inner
    return value if isinstance(value, list) else [value]


def _is_wrapper(outer: Object, inner: list[Any]) -> bool:
    has_title = any(plain(name) in NAMES["title"] for name, _ in outer.pairs)
    return not has_title or any(isinstance(each, Object) for each in inner)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    decoder, at = _decoder(), 0
    while (gap := BETWEEN.match(text, at)) and (start := gap.end()) < len(text):
        try:
            value, at = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise _explained(text, start, error) from None
        yield start, value


def _decoder() -> json.JSONDecoder:
    """The standard decoder tells no positions, but its Python scanner lets us see each object begin."""

    def parse_object(text_and_offset: tuple[str, int], *rest: Any) -> tuple[Object, int]:
        pairs, end = standard(text_and_offset, *rest)
        return Object(text_and_offset[1] - 1, pairs), end

    decoder: Any = json.JSONDecoder(object_pairs_hook=list)
    standard, decoder.parse_object = decoder.parse_object, parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder  # type: ignore[no-any-return]


def _explained(text: str, start: int, error: Exception) -> Fault:
    if not isinstance(error, json.JSONDecodeError):
        line = text.count("\n", 0, start) + 1
        return Fault(f"line {line}", "This JSON is nested too deeply, or has too long a number.", EXAMPLE)
    # A line of JSON Lines that is left open is noticed only on the next one.
    before = text[: error.pos].rstrip()
    is_left_open = error.pos == len(text) or (error.colno == 1 and "\n" not in before[start:])
    place = (
        f"line {before.count(chr(10)) + 1}"
        if is_left_open and error.pos > start
        else f"line {error.lineno}, column {error.colno}"
    )
    cure = 'JSON takes straight "double quotes", no comments, and no comma before ] or }.'
    return Fault(place, f"This is not valid JSON ({error.msg.lower().removesuffix(' at')}).", cure)
