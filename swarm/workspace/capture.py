"""A command's output, kept in a file of bounded size however much of it there is."""

import os
import re
from pathlib import Path

from swarm.text import model_secrets

HEAD_BYTES = 8 << 20
TAIL_BYTES = 1 << 20
NOT_TEXT = re.compile("[\x00-\x06\x0e-\x1a\x1c-\x1f\ufffd]")  # control characters that no terminal program prints


class Capture:
    """The head goes to the file as it comes, so it can be read meanwhile. The tail follows at the end."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb")
        self._secrets = [os.fsencode(secret) for secret in model_secrets()]
        self._undecided = b""  # may be the beginning of a secret
        self._tail = bytearray()
        self._written = self._dropped = 0

    def add(self, chunk: bytes) -> None:
        """Secrets go before anything is cut, so that no part of one is left."""
        data = self._undecided + chunk
        for secret in self._secrets:
            data = data.replace(secret, b"[redacted]")
        cut = min((_where_it_may_begin(secret, data) for secret in self._secrets), default=len(data))
        self._undecided = data[cut:]
        if self._written < HEAD_BYTES:
            self._written += self._file.write(data[:cut])
            self._file.flush()
            return
        self._tail += data[:cut]
        if (excess := len(self._tail) - TAIL_BYTES) > 0:
            self._dropped += excess
            del self._tail[:excess]

    def close(self) -> None:
        with self._file:
            gap = f"\n[… {self._dropped:,} bytes were not kept …]\n".encode() if self._dropped else b""
            self._file.write(gap + self._tail + self._undecided)


def _where_it_may_begin(secret: bytes, data: bytes) -> int:
    """The start of the longest end of `data` that the next chunk could complete to the secret."""
    at = data.find(secret[0], -len(secret))
    while at >= 0 and not secret.startswith(data[at:]):
        at = data.find(secret[0], at + 1)
    return at if at >= 0 else len(data)


def excerpt(path: Path, limit: int) -> str:
    """The head and the tail of an output file, and where the rest is."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= limit:
            return _text(file.read(size), path)
        head = _text(file.read(limit // 2), path)
        file.seek(size - limit // 2)
        tail = _text(file.read(limit // 2), path)
    if size > HEAD_BYTES + TAIL_BYTES:
        return f"{head}\n[… much is left out; the first {HEAD_BYTES >> 20} MiB and the end are in {path} …]\n{tail}"
    return f"{head}\n[… {size - limit:,} bytes left out; they are in {path} …]\n{tail}"


def _text(data: bytes, path: Path) -> str:
    text = data.decode(errors="replace")
    if len(NOT_TEXT.findall(text)) > max(32, len(text) // 10):
        return f"[{len(data):,} bytes of binary output, kept in {path} as they came]"
    return text.replace("\0", "\ufffd")
