"""Ctrl-C, SIGTERM and a closed terminal, as a wish to stop. A second Ctrl-C means now."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Literal


class Signals:
    def __init__(self) -> None:
        self.stop: Literal["", "soon", "now"] = ""
        self.interrupted = False

    @contextlib.contextmanager
    def caught(self) -> Iterator[None]:
        """Only the main thread can. A signal that is ignored, as under nohup, stays ignored."""
        numbers = (
            (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
            if threading.current_thread() is threading.main_thread()
            else ()
        )
        before = {n: signal.signal(n, self._handle) for n in numbers if signal.getsignal(n) != signal.SIG_IGN}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _handle(self, number: int, _frame: object) -> None:
        again = self.interrupted and number == signal.SIGINT
        self.stop = "now" if again else self.stop or "soon"
        self.interrupted |= number == signal.SIGINT
