"""What the commands share: the repository and the options."""

from pathlib import Path
from typing import Annotated, Any

import typer

from swarm.api import Swarm, SwarmError
from swarm.cli.output import say
from swarm.text import listing


def task_ids(context: typer.Context, incomplete: str) -> list[str]:
    """For shell completion, in which no callback has run and no error may be printed."""
    try:
        tasks = Swarm(context.find_root().params.get("folder") or ".").status()["tasks"]
    except SwarmError:
        return []
    return [task["id"] for task in tasks if task["id"].startswith(incomplete)]


Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
TaskId = Annotated[str, typer.Argument(metavar="ID", help="TASK-001, task-1 or 1.", autocompletion=task_ids)]
Check = Annotated[str | None, typer.Option(metavar="CMD", help="The test command. By default it is detected.")]
Sandbox = Annotated[str | None, typer.Option(metavar="auto|on|off", help="Whether commands must be confined.")]
Network = Annotated[bool | None, typer.Option("--network/--no-network", help="Let confined commands use the network.")]


def folder(context: typer.Context) -> Path:
    """Where `-C` says that we are."""
    place: Path = context.find_root().obj
    return place


def opened(context: typer.Context, **settings: Any) -> Swarm:
    return Swarm(folder(context), **settings)


def say_who_waits(swarm: Swarm, cancelled: str) -> None:
    later = [task for task in swarm.status()["tasks"] if cancelled in task["after"]]
    if going := [task["id"] for task in later if task["state"] in ("in_progress", "submitted")]:
        say(f"Begun on top of it, and may still land: {listing(going)}. `swarm task cancel` stops a task.")
    if stuck := [task["id"] for task in later if task["state"] == "pending"]:
        say(
            f"Still waiting for it: {listing(stuck)}. Cancel those too, or change their --after with `swarm task edit`."
        )


def example(*lines: str) -> str:
    return "Example:\n\n\b\n" + "\n".join(f"  {line}" for line in lines)
