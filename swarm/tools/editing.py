"""Changes a file's text and nothing else: its encoding, byte-order mark and line endings stay as they are."""

import codecs
import difflib
import re
from typing import NamedTuple

from swarm.tools.base import ToolError

MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
MOST_LINES_COMPARED = 20_000
LINE_END = re.compile(r"\r?\n")


class Text(NamedTuple):
    """Encoding it gives back the very bytes that it was read from."""

    text: str
    encoding: str = "utf-8"
    mark: bytes = b""

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(f"The file is {self.encoding}, which cannot hold {text[error.start]!a}.") from None


def decode(data: bytes) -> Text | None:
    """None for a binary file."""
    mark = next((mark for mark in MARKS if data.startswith(mark)), b"")
    for encoding in (MARKS.get(mark, "utf-8"), "cp1252", "latin-1"):
        try:
            text = data[len(mark) :].decode(encoding)
        except UnicodeDecodeError:
            continue
        return None if "\0" in text else Text(text, encoding, mark)
    return None


def with_endings_of(model: str, text: str) -> str:
    return LINE_END.sub("\r\n", text) if _usual_ending(model) == "\r\n" else text


def replace(text: str, old: str, new: str, *, every: bool) -> tuple[str, int]:
    if not old:
        raise ToolError("`old` is empty.", "Give the text to replace, or use write_file.")
    pattern = re.compile(LINE_END.pattern.join(map(re.escape, LINE_END.split(old))))
    found = list(pattern.finditer(text))
    if not found:
        raise ToolError("`old` is not in the file. It must match exactly, white space included.", _nearest(text, old))
    if len(found) > 1 and not every:
        lines = ", ".join(str(text.count("\n", 0, match.start()) + 1) for match in found[:10])
        raise ToolError(
            f"`old` is there {len(found)} times (lines {lines}).", "Add lines around it, or set replace_all."
        )
    return pattern.sub(lambda match: _fitted(new, match), text), len(found)


def _fitted(new: str, match: re.Match[str]) -> str:
    """`new` with the file's line endings. Where those are mixed, a line that the edit only repeats keeps its own."""
    *lines, last = LINE_END.split(new)
    if not lines:
        return new
    text = match.string
    old_lines, old_endings = LINE_END.split(match[0])[:-1], LINE_END.findall(match[0])
    own_line = LINE_END.search(text, match.start())
    endings = [own_line[0] if own_line else _usual_ending(text)] * len(lines)
    if len(set(old_endings)) > 1:
        for _, old_start, old_end, start, end in difflib.SequenceMatcher(None, old_lines, lines).get_opcodes():
            last_old = max(old_end - 1, 0)
            endings[start:end] = [old_endings[min(old_start + n, last_old)] for n in range(end - start)]
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + last


def _usual_ending(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def _nearest(text: str, old: str) -> str:
    lines, wanted = text.split("\n")[:MOST_LINES_COMPARED], old.split("\n")
    anchor = max(wanted, key=lambda line: len(line.strip()))
    stripped = [line.strip()[:200] for line in lines]
    close = difflib.get_close_matches(anchor.strip()[:200], stripped, n=1, cutoff=0.5)
    if not close:
        return "Nothing like it is there; read the file again."
    first = max(0, stripped.index(close[0]) - wanted.index(anchor) - 1)
    shown = lines[first : first + min(len(wanted), 30) + 2]
    return "The nearest lines:\n" + "\n".join(f"{n}\t{line.rstrip()[:300]}" for n, line in enumerate(shown, first + 1))
