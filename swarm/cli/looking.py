"""The commands that only look."""

from typing import Annotated

import typer

from swarm.cli import show
from swarm.cli.common import Json, TaskId, example, opened, say, say_json

app = typer.Typer()


@app.command(epilog=example("swarm status", "swarm status --json"))
def status(context: typer.Context, json: Json = False) -> None:
    """Show the tasks, the teammates, the cost, and what needs you."""
    found = opened(context).status()
    say_json(found) if json else say(show.status(found))


@app.command(epilog=example("swarm diff 2"))
def diff(context: typer.Context, task: TaskId, json: Json = False) -> None:
    """Show what a task landed, or has saved so far."""
    swarm = opened(context)
    name, text = swarm.task(task)["id"], swarm.diff(task)
    if json:
        say_json({"id": name, "diff": text})
    elif text:
        say(text)
    else:
        say(f"{name} has no saved changes.", error=True)


@app.command(epilog=example("swarm logs 2 -f", "swarm logs lead"))
def logs(
    context: typer.Context,
    task: Annotated[str, typer.Argument(metavar="ID", help="A task, or lead.")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on while the task is being worked.")] = False,
    json: Json = False,
) -> None:
    """Show a task's conversation, with its subagents'."""
    entries = opened(context).logs(task, follow=follow)
    if json and not follow:
        say_json(list(entries))
        return
    empty = True
    for entry in entries:
        say_json(entry) if json else say(show.log_entry(entry))
        empty = False
    if empty:
        say("Nothing has been said yet.", error=True)
