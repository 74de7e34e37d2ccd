"""`swarm report`: the results of all runs, as text, JSON or one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from swarm.cli import show
from swarm.cli.common import Json, example, folder, opened
from swarm.cli.output import say, say_json

app = typer.Typer()


@app.command(epilog=example("swarm report", "swarm report --html report.html"))
def report(
    context: typer.Context,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one self-contained HTML file.")] = None,
    json: Json = False,
) -> None:
    """Sum up all runs. Shows what landed and what did not, the cost, and where the time went."""
    found = opened(context).report()
    if html:
        from swarm.web.report import as_html  # here, so that the other commands start quickly

        path = folder(context) / html
        path.write_text(as_html(found), encoding="utf-8")
        say(f"Wrote {path}", error=json)
    if json:
        say_json(found)
    elif not html:
        say(show.report(found))
