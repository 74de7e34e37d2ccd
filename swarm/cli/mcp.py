"""`swarm mcp`"""

import sys

import typer

from swarm.cli.common import example, opened
from swarm.cli.output import say

app = typer.Typer()


@app.command(epilog=example("swarm -C ~/project mcp"))
def mcp(context: typer.Context) -> None:
    """Serve the board to an editor or another agent, by MCP on stdio."""
    swarm = opened(context)
    if sys.stdin.isatty():
        say("This is for an MCP client to start. It now waits for one on stdin; Ctrl-D ends it.", error=True)
    from swarm.mcp import server  # slow to load

    server.build(swarm).run("stdio")
