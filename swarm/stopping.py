"""One way to call work off, whatever it is waiting for."""

import threading
import weakref


class Stopped(Exception):
    """The work was called off. The message says why."""


class Stop:
    """A flag that also raises every flag made from it."""

    def __init__(self) -> None:
        self.why = ""
        self._event = threading.Event()
        self._lock = threading.RLock()
        self._children: weakref.WeakSet[Stop] = weakref.WeakSet()

    def child(self) -> "Stop":
        child = Stop()
        with self._lock:
            self._children.add(child)
            if self.why:
                child.set(self.why)
        return child

    def set(self, why: str) -> None:
        with self._lock:
            self.why = self.why or why
            self._event.set()
            for child in list(self._children):
                child.set(why)

    def check(self) -> None:
        if self.why:
            raise Stopped(self.why)

    def sleep(self, seconds: float) -> None:
        self._event.wait(seconds)
        self.check()
