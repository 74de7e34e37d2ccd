"""How the supervisor tells idle members that the board has changed, so that they need not keep looking."""

import contextlib
import os
import select
import signal

RING = signal.SIGURG  # ignored unless it is asked for, so it harms no process that has come by a dead member's pid


def ring(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.kill(pid, RING)


class Bell:
    """A member's end, made in its main thread. SIGTERM rings it too."""

    def __init__(self) -> None:
        self.told_to_end = False
        self._rings, rung = os.pipe()
        os.set_blocking(rung, False)
        signal.set_wakeup_fd(rung, warn_on_full_buffer=False)
        signal.signal(RING, lambda *_: None)
        signal.signal(signal.SIGTERM, lambda *_: None)

    def wait(self, seconds: float) -> None:
        if select.select([self._rings], [], [], seconds)[0]:
            self.told_to_end |= signal.SIGTERM in os.read(self._rings, 4096)  # a byte for each signal
