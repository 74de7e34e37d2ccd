"""A command's output, kept in a file of bounded size however much of it there is."""

import os
from pathlib import Path

from swarm.text import model_secrets

HEAD_BYTES = 8 << 20
TAIL_BYTES = 1 << 20


class Capture:
    """The head goes to the file as it comes, so it can be read meanwhile. The tail follows at the end."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("wb", buffering=0)
        self._secrets = [os.fsencode(secret) for secret in model_secrets()]
        self._undecided = b""  # may be the beginning of a secret
        self._tail = bytearray()
        self._written = self._dropped = 0

    def add(self, chunk: bytes) -> None:
        if self._written < HEAD_BYTES:
            data = self._redacted(self._undecided + chunk)
            cut = len(data) - self._secret_prefix(data)
            self._written += self._file.write(data[:cut])
            self._undecided = data[cut:]
            return
        self._tail += self._undecided + chunk
        self._undecided = b""
        if (excess := len(self._tail) - TAIL_BYTES) > 0:
            self._dropped += excess
            del self._tail[:excess]

    def close(self) -> None:
        with self._file:
            gap = f"\n[… {self._dropped:,} bytes were not kept …]\n".encode() if self._dropped else b""
            self._file.write(self._undecided + gap + self._redacted(bytes(self._tail)))

    def _redacted(self, data: bytes) -> bytes:
        for secret in self._secrets:
            data = data.replace(secret, b"[redacted]")
        return data

    def _secret_prefix(self, data: bytes) -> int:
        return max((n for secret in self._secrets for n in range(len(secret)) if data.endswith(secret[:n])), default=0)


def excerpt(path: Path, limit: int) -> str:
    """The head and the tail of an output file, and where the rest is."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= limit:
            return _text(file.read())
        head = file.read(limit // 2)
        file.seek(-(limit // 2), os.SEEK_END)
        return f"{_text(head)}\n[… {size - limit:,} bytes left out; they are in {path} …]\n{_text(file.read())}"


def _text(data: bytes) -> str:
    text = data.decode(errors="replace")
    if text.count("\ufffd") + text.count("\0") > max(32, len(text) // 10):
        return f"[{len(data):,} bytes of binary output]"
    return text.replace("\0", "\ufffd")
