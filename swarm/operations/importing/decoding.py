"""From a file as somebody saved it to plain text."""

import json
import re

from swarm.errors import SwarmError
from swarm.operations.importing.entries import Fault, tidy

SAVE_AS_UTF8 = "Save the file as UTF-8."
OFFICE_FILES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# What gives another encoding away when it is read as Windows-1252: a run of accents, or a rare sign inside a word.
NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0]{4}|[a-z][ŠŒŽŸƒˆ‡†‰\u2039\u203a\u02dc¹³¿¡\u201a]|\ufffd")
FENCED = re.compile(r"(\s*)```\w*(\n(?:(?!\n```).)*)\n```\s*", re.DOTALL)


def text_of(data: bytes, notes: list[str]) -> str:
    """Every line keeps its number, and ends in LF."""
    if data.startswith(OFFICE_FILES):
        raise SwarmError("This is a workbook or an archive, not text.", "Save the sheet as CSV.")
    # Marks are left in the middle by joining files, and Ctrl-Z at the end by old Windows programs.
    text = tidy(_decoded(data, notes)).replace("\ufeff", "").rstrip("\x1a\0")
    if "\0" in text:
        raise Fault(_line(text, text.index("\0")), "This is not text: it holds a NUL.", SAVE_AS_UTF8)
    fenced = FENCED.fullmatch(text) if text.lstrip().startswith("```") else None  # as copied from a chat
    return fenced[1] + fenced[2] if fenced else text


def _decoded(data: bytes, notes: list[str]) -> str:
    encoding = json.detect_encoding(data)  # by the byte-order mark, or else by where the zero bytes fall
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode(encoding, errors="replace")
        if encoding != "utf-8" or not data.decode(errors="ignore").isascii():
            raise Fault(
                _line(before, len(before)), "The text is not all in one known encoding.", SAVE_AS_UTF8
            ) from None
    text = data.decode("cp1252", errors="replace")
    if odd := NOT_WESTERN.search(text):
        raise Fault(_line(text, odd.start()), "The encoding is not UTF-8, UTF-16 or Windows-1252.", SAVE_AS_UTF8)
    notes.append("The file is not UTF-8, so it was read as Windows-1252.")
    return text


def _line(text: str, offset: int) -> str:
    return f"line {tidy(text[:offset]).count(chr(10)) + 1}"
