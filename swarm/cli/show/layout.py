"""The pieces that all answers are laid out with."""

import textwrap
import time

MOST_COMMANDS = 6


def paragraphs(*groups: list[str]) -> str:
    """An empty group leaves no gap."""
    return "\n\n".join("\n".join(lines) for lines in groups if lines)


def titled(title: str, lines: list[str]) -> list[str]:
    """No lines, no title."""
    return [title, *(textwrap.indent(line, "  ") for line in lines)] if lines else []


def what_next(commands: list[str]) -> list[str]:
    if len(commands) > MOST_COMMANDS:  # the last is the one that sets things going again
        commands = [*commands[: MOST_COMMANDS - 1], commands[-1]]
    return titled("Next:", commands)


def clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


def size(number: float) -> str:
    for unit in ("B", "kB", "MB"):
        if number < 1000:
            return f"{number:.0f} {unit}"
        number /= 1000
    return f"{number:.1f} GB"
