"""`start`, `plan` and `merge`: one run, from its checks before take-off to its summary."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout

from swarm.config import Settings
from swarm.errors import SwarmError
from swarm.landing import detect
from swarm.operations import preflight
from swarm.operations.summary import Recorder
from swarm.operations.views import Event, Summary
from swarm.project import Project
from swarm.state import goals, runs
from swarm.state.board import Board, find_task
from swarm.state.records import OPEN, Run
from swarm.stopping import Stop, Stopped
from swarm.team import recovery
from swarm.team.signals import Signals
from swarm.team.supervisor import Mode, Supervisor
from swarm.text import count, dollars, listing
from swarm.workspace import processes
from swarm.workspace.repo import Repo
from swarm.workspace.target import Target


class Order(NamedTuple):
    command: Literal["start", "plan", "merge"]
    goal: str | None = None
    into: str | None = None
    merge: bool = True
    stay: bool = False
    allow_red: bool = False
    tasks: Sequence[str] | None = None  # for `merge`; None is all


def run(repo: Repo, board: Board, settings: Settings, order: Order, on_event: Callable[[Event], None]) -> Summary:
    preflight.require_git()
    goal = None if order.goal is None else goals.validate(order.goal)
    last = board.run
    into = order.into
    if into is None and order.command == "merge" and last.target and repo.tip(last.target):
        into = last.target  # where the run that made the work would have put it
    target = preflight.target(repo, settings, into)
    only = _to_merge(board, order.tasks) if order.command == "merge" else None
    if order.command != "merge":
        preflight.require_model(settings)
    confined, unconfined = preflight.confinement(settings)
    project = Project(repo, board, settings, confined=confined)
    signals = Signals()

    with run_lock(board):
        if order.command != "plan":
            preflight.require_signer(repo)
        recorder = Recorder(board, on_event, only)
        recovery.after_run(project)
        if not goal and not order.stay and not _has_work(board, only):
            return recorder.summary(target, ran=False)
        tip = repo.tip(target) or repo.resolve("HEAD") or _first_commit(repo)
        # `merge` goes by the check that the work was done under, unless it is told otherwise.
        check = settings.check or (order.command == "merge" and last.check) or detect.check_command(repo, tip)
        with signals.caught(), _recorded(project, order, target, check):
            _announce(project, order, last, unconfined)
            supervisor = Supervisor(project, Mode(order.stay, order.allow_red, only), signals, recorder.report)
            with contextlib.closing(supervisor), contextlib.suppress(Stopped):
                if order.command != "plan":
                    _require_green(project, supervisor, tip, order, last)
                if repo.tip(target) is None:
                    repo.set_branch(target, tip, "", why="swarm: --into")
                if goal:
                    goals.add(board, goal)
                    goal = None
                supervisor.work()
        return recorder.summary(target, interrupted=signals.interrupted, goal_lost=bool(goal))


@contextlib.contextmanager
def run_lock(board: Board) -> Iterator[None]:
    """The system lets go of it when its holder dies, however that happens."""
    lock = FileLock(board.folder / "run.lock")
    try:
        lock.acquire(timeout=1, poll_interval=0.05)
    except Timeout:
        first = board.run
        who = f"`swarm {first.command}` (pid {first.pid})" if first.id and not first.ended else "Another swarm command"
        raise SwarmError(
            f"{who} is already running in this repository.",
            "Give it work with `swarm task add`, watch it with `swarm status`, or end it with `swarm stop`.",
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _recorded(project: Project, order: Order, target: str, check: str | None) -> Iterator[None]:
    record = Run(
        id=f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}",
        command=order.command,
        pid=os.getpid(),
        born=processes.birth(os.getpid()) or 0,
        started=time.time(),
        target=target,
        check=check,
        confined=project.confined,
        merging=order.merge and order.command != "plan",
        has_lead=not project.settings.external,
        budget=project.settings.budget,
    )
    runs.begin(project.board, record)
    try:
        yield
    finally:
        runs.update(project.board, "run_ended", ended=time.time())


def _to_merge(board: Board, names: Sequence[str] | None) -> set[str]:
    with board.read() as state:
        tasks = state.having("submitted") if names is None else [find_task(state, name) for name in names]
    for task in tasks:
        if task.state not in ("submitted", "completed"):
            cause = f"{task.id} is {task.state.replace('_', ' ')}, and only a submitted task can be merged."
            raise SwarmError(cause, f"`swarm task show {task.number}` says what it needs.")
    return {task.id for task in tasks}


def _has_work(board: Board, only: set[str] | None) -> bool:
    with board.read() as state:
        if only is not None:
            return any(state.tasks[name].state == "submitted" for name in only)
        return bool(state.count(*OPEN) or goals.owed(state))


def _first_commit(repo: Repo) -> str:
    commit = repo.commit_to_land(repo.empty_tree(), [], "Begin the repository", Stop())
    repo.set_branch(repo.current_branch() or "", commit, "", why="swarm: first commit")
    return commit


def _announce(project: Project, order: Order, last: Run, unconfined: str | None) -> None:
    board, settings, run = project.board, project.settings, project.board.run
    if order.command == "start":
        budget = f"a budget of {dollars(settings.budget)}" if settings.budget else "no budget"
        landing = "landing on" if order.merge else "building on"
        board.note("notice", text=f"Up to {count(settings.workers, 'teammate')}, {budget}, {landing} {run.target}")
    if order.command == "plan":
        return
    with board.read() as state:
        begun = [task.id for task in state.having(*OPEN) if task.claim]
    checkout = Target(project.repo, run.target or "").checkout
    warnings = [
        unconfined,
        not run.check and "No check was found, so what lands is unchecked. Name one with --check.",
        begun
        and last.target != run.target
        and f"{listing(begun, 3)} began on {last.target}, and now join {run.target}.",
        checkout
        and project.repo.has_edits(checkout)
        and "Your uncommitted edits are safe, but teammates do not see them.",
    ]
    for text in filter(None, warnings):
        board.note("warning", text=text)
    if run.check:
        board.note("notice", text=f"Checking {run.target} first: {run.check}")


def _require_green(project: Project, supervisor: Supervisor, tip: str, order: Order, last: Run) -> None:
    outcome, run = supervisor.check_target(tip), project.board.run
    if outcome is None or outcome.green:
        return None
    failing = f"\nFailing: {listing(outcome.failing)}" if outcome.failing else ""
    if order.allow_red:
        return project.board.note("warning", text=f"The check fails on {run.target} already.{failing}")
    runs.update(project.board, "refused_to_start", target=last.target, check=last.check)  # they are not to be inherited
    raise SwarmError(
        f"The check `{run.check}` already fails on {run.target}, so nothing was started.{failing}\n\n{outcome.output}",
        "Mend it and commit, or name another with --check. To have swarm make it pass, add --allow-red.",
    )
