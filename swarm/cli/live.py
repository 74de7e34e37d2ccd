"""The live view: a panel that is redrawn in place, under the lines that scroll by. Only it loads rich."""

import contextlib
import os
import queue
import textwrap
import threading
import time
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.live import Live
from rich.text import Text

from swarm.api import Status, SwarmError
from swarm.cli.show.panel import panel
from swarm.text import printable

REDRAW_SECONDS = 0.25
CPU_SHARE = 0.03  # a big board is redrawn less often, so that looking never slows the work
SLOWEST_SECONDS = 3
NEWS = {"landed|completed": "green", "is not accepted yet|goes back|waits|Warning": "yellow", "failed": "red"}


class View:
    def __init__(self, footer: str) -> None:
        plain = bool(os.environ.get("NO_COLOR"))
        self._console = Console(force_terminal=True, color_system=None if plain else "auto")
        self._live = Live(
            console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._footer = footer
        self._shown = Text()

    def __enter__(self) -> "View":
        self._live.start()
        self._console.show_cursor()  # hidden, it would stay so after a kill or Ctrl-Z
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):  # the terminal was closed
            self._live.update(Text())
            self._live.stop()

    def draw(self, found: Status | None, lines: list[str]) -> None:
        """`lines` go above the panel, and stay."""
        width, height = self._console.size
        picture = panel(found, width, height - 1, self._footer) if found else Text()
        self._live.update(picture, refresh=not lines and picture != self._shown)
        self._shown = picture
        if lines:
            self._console.print(scrolled(lines, width), soft_wrap=True)


def scrolled(lines: list[str], width: int) -> Text:
    """Wrapped between words, clear of the time that begins each."""
    wrapper = textwrap.TextWrapper(width, subsequent_indent=" " * 10, break_long_words=False, break_on_hyphens=False)
    text = Text("\n".join(map(wrapper.fill, printable("\n".join(lines)).split("\n"))))
    text.highlight_regex(r"(?m)^\d\d:\d\d:\d\d", "dim")
    for news, style in NEWS.items():
        text.highlight_regex(rf"(?<=:\d\d  )(TASK-\d+ )?({news})", style)
    return text


def watch(look: Callable[[], Status]) -> None:
    """Until it is interrupted."""
    with View("Ctrl-C ends this view, not the run.") as view:
        for pause in _pauses():
            time.sleep(pause)
            view.draw(look(), [])


@contextlib.contextmanager
def beside_a_run(look: Callable[[], Status], footer: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that prints a line. A thread does the drawing, so a stalled terminal cannot stall the run."""
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    ended = threading.Event()

    def keep_drawing() -> None:
        with contextlib.suppress(OSError), View(footer) as view:  # a run outlives its terminal, to save the work
            for pause in _pauses():
                is_last = ended.wait(pause)
                view.draw(None if is_last else _of_a_run(look), [lines.get() for _ in range(lines.qsize())])
                if is_last:
                    return

    thread = threading.Thread(target=keep_drawing, daemon=True)
    thread.start()
    try:
        yield lines.put
    finally:
        ended.set()
        thread.join()


def _of_a_run(look: Callable[[], Status]) -> Status | None:
    try:
        found = look()
    except (SwarmError, OSError):  # the run meets the same trouble, and reports it
        return None
    return found if found["running"] else None


def _pauses() -> Iterator[float]:
    """How long to wait before each drawing, going by what the last one cost."""
    pause = 0.0
    while True:
        began = time.thread_time()
        yield pause
        pause = min(max(REDRAW_SECONDS, (time.thread_time() - began) / CPU_SHARE), SLOWEST_SECONDS)
