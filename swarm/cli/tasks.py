"""`swarm task …`"""

import sys
from typing import Annotated

import typer

from swarm.cli import show
from swarm.cli.common import Json, TaskId, example, folder, opened, say_who_waits, task_ids
from swarm.cli.output import say, say_answer, say_json
from swarm.text import count

app = typer.Typer(
    help="Add, inspect and steer tasks.", epilog=example('swarm task add "Add CSV export"'), no_args_is_help=True
)

Body = Annotated[str | None, typer.Option(metavar="TEXT", help="All that its teammate needs to know.")]
After = Annotated[
    list[str] | None,
    typer.Option(metavar="ID", help="A task that must land first. Repeatable.", autocompletion=task_ids),
]
Accept = Annotated[str | None, typer.Option(metavar="CMD", help="A command that must exit 0 once it is done.")]
Files = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="What it will change. Repeatable.")]
Role = Annotated[str | None, typer.Option(metavar="NAME", help="Such as researcher, or a role of swarm.toml.")]
MayDrop = Annotated[bool | None, typer.Option("--may-drop-tests/--keep-tests", help="Let it remove or skip tests.")]
MayChange = Annotated[list[str] | None, typer.Option(metavar="GLOB", help="Protected files it may change. Repeatable.")]


@app.command(epilog=example('swarm task add "Add CSV export" --after 1 --accept "pytest tests/test_csv.py"'))
def add(
    context: typer.Context,
    title: Annotated[str, typer.Argument(metavar="TITLE", help="One line, as for a commit.")],
    body: Body = None,
    after: After = None,
    accept: Accept = None,
    files: Files = None,
    role: Role = None,
    may_drop_tests: MayDrop = None,
    may_change: MayChange = None,
    json: Json = False,
) -> None:
    """Add a task, and print its id."""
    task_id = opened(context).add_task(
        title,
        body or "",
        after=_ids(after) or (),
        accept=accept,
        files=files or (),
        role=role,
        may_drop_tests=bool(may_drop_tests),
        may_change=may_change or (),
    )
    if json:
        say_json({"id": task_id})
    else:
        say(task_id)


@app.command(
    "import",
    epilog=example(
        "swarm task import TODO.md --dry-run", "gh issue list --json number,title,body | swarm task import -"
    ),
)
def import_tasks(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="Up to 50 MB and 50,000 tasks; - is stdin.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be added, and add nothing.")] = False,
    json: Json = False,
) -> None:
    """Add all the tasks of a file, or none. It is a Markdown checklist, JSON, JSON Lines or CSV."""
    source = sys.stdin.buffer if file == "-" else folder(context) / file
    imported = opened(context).import_tasks(source, dry_run=dry_run)
    if json:
        say_json(imported)
        return
    if tasks := imported["tasks"]:
        say("\n".join(f"{task['id']}  {task['title']}" for task in tasks))
    skipped = f", and {'skip' if dry_run else 'skipped'} {imported['skipped']} done" if imported["skipped"] else ""
    for line in (*imported["notes"], f"{'Would add' if dry_run else 'Added'} {count(len(tasks), 'task')}{skipped}."):
        say(line, error=True)


@app.command("list", epilog=example("swarm task list"))
def list_tasks(context: typer.Context, json: Json = False) -> None:
    """List every task."""
    tasks = opened(context).status()["tasks"]
    say_answer(tasks, show.task_list, json=json)


@app.command("show", epilog=example("swarm task show 1"))
def show_task(context: typer.Context, task: TaskId, json: Json = False) -> None:
    """Show all about a task, and its reports."""
    detail = opened(context).task(task)
    say_answer(detail, show.task, json=json)


@app.command(epilog=example('swarm task edit 2 --body "Use semicolons"', 'swarm task edit 2 --after ""'))
def edit(
    context: typer.Context,
    task: TaskId,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A new title.")] = None,
    body: Body = None,
    after: After = None,
    accept: Accept = None,
    files: Files = None,
    role: Role = None,
    may_drop_tests: MayDrop = None,
    may_change: MayChange = None,
    json: Json = False,
) -> None:
    """Change a task. Each option replaces that field, and "" clears it."""
    edited = opened(context).edit_task(
        task,
        title=title,
        body=body,
        after=_ids(after),
        accept=accept,
        files=files,
        role=role,
        may_drop_tests=may_drop_tests,
        may_change=may_change,
    )
    say_answer(edited, show.task, json=json)
    if edited["state"] == "submitted":
        say(
            f"It is submitted already, so its work stays as it is. `swarm task retry {edited['id']}` has it reworked.",
            error=True,
        )


@app.command(epilog=example("swarm task cancel 3"))
def cancel(context: typer.Context, task: TaskId, json: Json = False) -> None:
    """Stop work on a task. Its branch is kept."""
    swarm = opened(context)
    detail = swarm.cancel_task(task)
    kept = f" Its work stays on {detail['branch']}." if detail["branch"] else ""
    if json:
        say_json(detail)
    else:
        say(f"{detail['id']} is cancelled.{kept}")
        say_who_waits(swarm, detail["id"])


@app.command(epilog=example('swarm task retry 3 --note "The parser is in src/io.py"'))
def retry(
    context: typer.Context,
    task: TaskId,
    note: Annotated[str, typer.Option(metavar="TEXT", help="Advice for its next teammate.")] = "",
    json: Json = False,
) -> None:
    """Give a task another chance, with its work so far."""
    detail = opened(context).retry_task(task, note)
    then = f" Next: {detail['next']}" if detail["next"] else ""
    if json:
        say_json(detail)
    else:
        say(f"{detail['id']} is open again.{then}")


def _ids(values: list[str] | None) -> list[str] | None:
    """`--after 1,2` is as good as `--after 1 --after 2`."""
    return None if values is None else [name for value in values for name in value.replace(",", " ").split()]
