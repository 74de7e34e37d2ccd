"""`swarm init` and `swarm doctor`."""

import contextlib
import signal
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from swarm.cli.common import Check, Json, Network, Sandbox, example, folder
from swarm.cli.output import say, say_json
from swarm.errors import SwarmError
from swarm.workspace.repo import Repo

if TYPE_CHECKING:
    from swarm.operations.doctor import Finding

app = typer.Typer()


@app.command(epilog=example("swarm init"))
def init(
    context: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Replace a swarm.toml that is there.")] = False,
    json: Json = False,
) -> None:
    """Write a short, commented swarm.toml from what is detected."""
    from swarm.operations.init import init  # here, so that the other commands start quickly

    written = init(Repo.find(folder(context).absolute()), force=force)
    if json:
        say_json(written)
        return
    say(f"Wrote {written['path']}")
    say(f"  check: {written['check'] or 'none was found; name yours there, or work lands unchecked'}")
    say(f"  setup: {written['setup'] or 'none is needed, as far as swarm can tell'}")
    say("Try it with `swarm doctor`.")


@app.command(epilog=example("swarm doctor", 'swarm doctor --check "make test" --network'))
def doctor(
    context: typer.Context, check: Check = None, sandbox: Sandbox = None, network: Network = None, json: Json = False
) -> None:
    """Try all that a run needs, at no cost. That is git, the settings, the key, sandbox, disk, set-up and check."""
    from swarm.operations.doctor import examine

    findings = []
    flags = {"check": check, "sandbox": sandbox, "network": network}
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its worktree is removed then too
    try:
        with contextlib.closing(examine(folder(context), flags)) as found:
            for finding in found:
                findings.append(finding)
                if not json:
                    say(_shown(finding))
    finally:
        signal.signal(signal.SIGTERM, before)
    failed = [finding["name"] for finding in findings if finding["state"] == "failed"]
    if json:
        say_json({"version": 1, "ok": not failed, "findings": findings})
    else:
        say(f"\nTo mend before a run: {', '.join(failed)}." if failed else '\nReady for `swarm start "your goal"`.')
    raise typer.Exit(SwarmError.exit_code if failed else 0)


def _shown(finding: "Finding") -> str:
    head = f"{finding['state']:<8} {finding['name']:<9} "
    text = f"{finding['detail'].rstrip()}\n{finding['cure'] or ''}"
    return head + textwrap.indent(text, " " * len(head)).strip()
