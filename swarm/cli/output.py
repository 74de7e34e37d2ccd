"""Printing, to a terminal or a pipe."""

import contextlib
import json
import os
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TextIO, TypeVar

from swarm.api import Status
from swarm.text import printable

T = TypeVar("T")
_abandoned: set[TextIO] = set()


def say(text: str = "", *, error: bool = False) -> None:
    """All plain output goes through here, so no control character of anyone's reaches the terminal."""
    stream = sys.stderr if error else sys.stdout
    with _even_if_unread(stream):
        print(printable(text), file=stream, flush=True)


def say_json(value: object) -> None:
    say(json.dumps(value))


def say_answer(answer: T, as_text: Callable[[T], str], *, json: bool) -> None:
    if json:
        say_json(answer)
    else:
        say(as_text(answer))


def write_bytes(data: bytes) -> None:
    with _even_if_unread(sys.stdout):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


def progress(look: Callable[[], Status], *, json: bool, footer: str) -> AbstractContextManager[Callable[[str], None]]:
    """Where a run's lines go: above the live view, or plainly. With --json, stdout is kept for the result."""
    if json or not can_redraw():
        return contextlib.nullcontext(lambda line: say(line, error=json))
    from swarm.cli import live

    return live.beside_a_run(look, footer)


def is_terminal() -> bool:
    return bool(sys.stdout) and sys.stdout.isatty()


def can_redraw() -> bool:
    if not is_terminal() or os.environ.get("TERM", "").lower() in ("dumb", "unknown"):
        return False
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()  # after `&`, the screen is the shell's
    except OSError:  # a terminal with no job control
        return True


def end_if_unread() -> None:
    """For a command that prints without end, and so should end with its reader."""
    if sys.stdout in _abandoned or _has_hung_up(sys.stdout):
        sys.exit()


def _has_hung_up(stream: TextIO) -> bool:
    poll = select.poll()
    with contextlib.suppress(OSError):  # it is no file
        poll.register(stream, 0)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poll.poll(0))


@contextlib.contextmanager
def _even_if_unread(stream: TextIO) -> Iterator[None]:
    """The reader may have gone, as after `| head`. A run goes on without it."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        _abandoned.add(stream)
