"""A copy of the folded state, so that a long history is not folded by every command. It is only a cache."""

import contextlib
import json
import zlib
from pathlib import Path

from swarm.files import read_json, write_whole
from swarm.state.fold import TABLES, State
from swarm.state.log import Log
from swarm.state.records import Run, Totals

# Rows are stored without their names, so the layout of the records is the format's version.
LAYOUT = [list(record._fields) for record in (*TABLES.values(), Run, Totals)]
CHUNK = 1 << 20


def load(path: Path, log: Log, state: State) -> None:
    """Skips the start of the journal, if the snapshot was made from those very bytes."""
    saved = read_json(path)
    if not isinstance(saved, dict) or saved.get("version") != LAYOUT or not log.path.exists():
        return
    if _checksum(log.path, saved["offset"]) == saved["checksum"]:
        state.restore(saved["state"])
        log.offset, log.lines = saved["offset"], saved["lines"]


def save(path: Path, log: Log, state: State) -> None:
    with contextlib.suppress(OSError):
        place = {"offset": log.offset, "lines": log.lines, "checksum": _checksum(log.path, log.offset)}
        write_whole(path, json.dumps({"version": LAYOUT, **place, "state": state.dump()}, separators=(",", ":")))


def _checksum(path: Path, length: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        while length and (chunk := file.read(min(length, CHUNK))):
            checksum = zlib.crc32(chunk, checksum)
            length -= len(chunk)
    return checksum
