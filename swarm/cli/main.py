"""The `swarm` command."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from swarm.errors import SwarmError, explained
from swarm.text import printable


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        build()(prog_name="swarm")
    except (SwarmError, OSError) as error:
        print(printable(f"swarm: {explained(error)}"), file=sys.stderr)
        sys.exit(explained(error).exit_code)
    except KeyboardInterrupt:  # while the commands load; after that, typer does the same
        sys.exit(130)


def build() -> typer.Typer:
    # Imported here, so that a missing git is reported like any other error.
    from swarm.cli import demo, looking, mcp, report, running, setup, steering, tasks, web
    from swarm.cli.common import example

    app = typer.Typer(
        help="A team of coding agents that can be left alone: one worktree each, and only tested work lands.",
        epilog=example("swarm demo", 'swarm start --workers 4 "add CSV export"'),
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for commands in (running.app, looking.app, steering.app, report.app, web.app, mcp.app, setup.app, demo.app):
        app.add_typer(commands)
    app.add_typer(tasks.app, name="task")
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"swarm {version('worktree-swarm')}")
        raise typer.Exit


def _options(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("-C", metavar="DIR", help="Run as if started in DIR.")] = Path(),
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    context.obj = folder
