"""The `swarm` command."""

import io
import sys

from swarm.errors import SwarmError, explained
from swarm.text import printable


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _run(sys.argv[1:])
    except (SwarmError, OSError) as error:
        print(printable(f"swarm: {explained(error)}"), file=sys.stderr)
        sys.exit(explained(error).exit_code)
    except KeyboardInterrupt:  # while the commands load; after that, typer does the same
        sys.exit(130)


def _run(words: list[str]) -> None:
    # Imported here, so that a missing git is reported like any other error.
    from swarm.api import Swarm
    from swarm.cli import output, show

    if words in (["status"], ["status", "--json"]):  # scripts poll it, and loading typer would double its time
        output.say_answer(Swarm().status(), show.status, json="--json" in words)
        sys.exit(0)
    from swarm.cli import commands

    commands.build()(prog_name="swarm")
