"""What the commands share: the repository, the options, and printing."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from swarm.api import Swarm
from swarm.text import printable

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="TASK-001, task-1 or 1.")]
Check = Annotated[str | None, typer.Option(metavar="CMD", help="The test command. By default it is detected.")]
Sandbox = Annotated[str | None, typer.Option(metavar="auto|on|off", help="Whether commands must be confined.")]
Network = Annotated[bool | None, typer.Option("--network/--no-network", help="Let confined commands use the network.")]


def folder(context: typer.Context) -> Path:
    """Where `-C` says that we are."""
    place: Path = context.find_root().obj
    return place


def opened(context: typer.Context, **settings: Any) -> Swarm:
    return Swarm(folder(context), **settings)


def say(text: str = "", *, error: bool = False) -> None:
    """All plain output goes through here, so no control character of anyone's reaches the terminal."""
    stream = sys.stderr if error else sys.stdout
    try:
        print(printable(text), file=stream, flush=True)
    except OSError:  # the reader has gone, as after `| head`; a run goes on without it
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say_json(value: object) -> None:
    say(json.dumps(value))


def example(*lines: str) -> str:
    return "Example:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)
