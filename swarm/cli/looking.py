"""The commands that only look."""

import os
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from swarm.api import Status, Swarm
from swarm.cli import show
from swarm.cli.common import Json, TaskId, example, opened, task_ids
from swarm.cli.output import can_redraw, end_if_unread, is_terminal, say, say_answer, say_json, write_bytes

app = typer.Typer()

WATCH_SECONDS = 0.5


@app.command(epilog=example("swarm status", "swarm status --watch", "swarm status --json"))
def status(
    context: typer.Context,
    watch: Annotated[bool, typer.Option("--watch", help="Keep showing it, until Ctrl-C.")] = False,
    json: Json = False,
) -> None:
    """Show the tasks, the teammates, the cost, and what needs you."""
    swarm = opened(context)
    if not watch:
        say_answer(swarm.status(), show.status, json=json)
    elif can_redraw() and not json:
        from swarm.cli import live

        live.watch(swarm.status)
    else:
        for before, now in _changes(swarm):
            if json or before is None:
                say_answer(now, show.status, json=json)
            elif news := show.changes(before, now):
                say(news)


@app.command(epilog=example("swarm diff 2", "swarm diff 2 | git apply"))
def diff(context: typer.Context, task: TaskId, json: Json = False) -> None:
    """Show what a task landed, or has saved so far."""
    swarm, exact = opened(context), not json and not is_terminal()
    name, text = swarm.task(task)["id"], swarm.diff(task, exact=exact)
    if json:
        say_json({"id": name, "diff": text})
    elif not text:
        say(f"{name} has no saved changes.", error=True)
    elif exact:
        write_bytes(os.fsencode(text))
    else:
        say(text)


@app.command(epilog=example("swarm logs 2 -f", "swarm logs lead --full"))
def logs(
    context: typer.Context,
    task: Annotated[str, typer.Argument(metavar="ID", help="A task, or lead.", autocompletion=task_ids)],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on while the task is being worked.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Do not shorten long calls and results.")] = False,
    json: Json = False,
) -> None:
    """Show a task's conversation, with its subagents'."""
    entries = opened(context).logs(task, follow=follow)
    if json and not follow:
        say_json(list(entries))
        return
    empty = True
    for part in entries if json else show.conversation(entries, full=full):
        if isinstance(part, str):
            say(part)
        else:
            say_json(part)
        end_if_unread()
        empty = False
    if empty:
        say("Nothing has been said yet.", error=True)


def _changes(swarm: Swarm) -> Iterator[tuple[Status | None, Status]]:
    """Each status that differs from the one before, with that one."""
    before = None
    while True:
        if (now := swarm.status()) != before:
            yield before, now
        before = now
        end_if_unread()
        time.sleep(WATCH_SECONDS)
