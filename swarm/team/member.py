"""The entry point of a member's process."""

import contextlib
import os
import signal
from pathlib import Path
from typing import Any

from swarm.config import Settings
from swarm.errors import SwarmError, explained
from swarm.project import Project
from swarm.state import runs
from swarm.state.board import Board
from swarm.state.records import LEAD
from swarm.stopping import Stopped
from swarm.team.builtin import BuiltIn
from swarm.team.external.lead import ExternalLead
from swarm.team.external.worker import External
from swarm.team.lead import Lead
from swarm.team.seat import Seat
from swarm.team.teammate import Teammate
from swarm.workspace.git import GitKilled
from swarm.workspace.processes import OWNER
from swarm.workspace.repo import Repo


def main(order: dict[str, Any]) -> None:
    """A member that ends without leaving has crashed, and the supervisor saves its work for it."""
    name, repo = order["name"], Repo(Path(order["root"]), Path(order["common"]))
    os.environ[OWNER] = f"{order['run']}/{name}"
    settings = Settings.model_validate(order["settings"])
    project = Project(repo, Board(repo.common / "swarm"), settings, confined=order["confined"])
    seat = Seat(project, name, project.pool.at(Path(order["home"])))
    signal.signal(signal.SIGTERM, lambda *_: setattr(seat, "signalled", True))
    try:
        unfinished = _live(seat)
        if seat.is_known():
            seat.leave(unfinished)
    except GitKilled as error:
        project.board.note("warning", text=f"{name}: {error.cause}")
    except (SwarmError, OSError) as error:
        runs.halt(project.board, explained(error))


def _live(seat: Seat) -> str | None:
    with contextlib.suppress(Stopped):
        seat.join()
        worker, lead = (External, ExternalLead) if seat.settings.external else (BuiltIn, Lead)
        if seat.name != LEAD:
            return Teammate(seat, worker(seat)).live()
        lead(seat).live()
    return None
