"""Writes docs/demo.svg: the live view at one moment of a real run of `swarm demo`, whose model is scripted.

.venv/bin/python -m scripts.picture
"""

import contextlib
import io
import re
import shutil
import sys
import threading
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from swarm.cli import demo, live
from swarm.cli.show.panel import panel
from swarm.demo import tour

PICTURE = Path(__file__).parents[1] / "docs" / "demo.svg"
WIDTH, HEIGHT = 100, 30
# Black, red, green, yellow, blue, magenta, cyan and white.
COLOURS = ["282c34", "e06c75", "98c379", "e5c07b", "61afef", "c678dd", "56b6c2", "dcdfe4"]


def main() -> None:
    frames = []

    @contextlib.contextmanager
    def film(look):
        lines, ended = [], threading.Event()

        def shoot():
            while not ended.wait(0.05):
                found = look()
                frames.append((interest(found), list(lines), panel(found, WIDTH, HEIGHT, demo.FOOTER)))

        camera = threading.Thread(target=shoot)
        camera.start()
        try:
            yield lines.append
        finally:
            ended.set()
            camera.join()

    result = tour.run(film, reply_seconds=demo.REPLY_SECONDS)
    shutil.rmtree(result["folder"])
    if result["exit_code"]:
        sys.exit("The demo did not reach its end, so the picture is left as it was.")
    _, lines, view = max(reversed(frames), key=lambda frame: frame[0])
    PICTURE.write_text(svg(Text("\n").join([live.scrolled(lines, WIDTH), view])))
    print(f"Wrote {PICTURE}")


def interest(found):
    """Most of all, a moment with work in as many stages as can be."""
    states = [task["state"] for task in found["tasks"]]
    return len(set(states) - {"pending"}), states.count("in_progress")


def svg(screen):
    console = Console(file=io.StringIO(), record=True, width=WIDTH)
    console.print(screen, end="\n\n")
    colours = [tuple(bytes.fromhex(colour)) for colour in COLOURS]
    without_web_fonts = re.sub(r"@font-face {{.*?}}|<!--.*?-->", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)
    picture = console.export_svg(
        title="swarm demo (scripted model)",
        theme=TerminalTheme(colours[0], colours[-1], colours),
        code_format=without_web_fonts.replace("Fira Code", "Menlo, Consolas, 'DejaVu Sans Mono'"),
        unique_id="demo",
    )
    return "".join(f"{line.strip()}\n" for line in picture.splitlines() if line.strip())


if __name__ == "__main__":
    main()
