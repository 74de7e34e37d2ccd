"""Follows a run, and sums it up: what landed, what did not and why, the cost, and what to type next."""

import time
from collections.abc import Callable

from swarm.operations import events, status
from swarm.operations.events import Facts
from swarm.operations.views import Event, Summary, TaskDetail
from swarm.state import mail
from swarm.state.board import Board
from swarm.state.fold import State
from swarm.state.records import OPEN, USER, Run
from swarm.text import count, one_line


class Recorder:
    def __init__(self, board: Board, on_event: Callable[[Event], None], only: set[str] | None) -> None:
        self._board, self._on_event, self._only = board, on_event, only
        self._began = time.monotonic()
        self._log = board.tail()
        self._flaky: list[str] = []
        self._fruitless: list[str] = []  # the lead's words on goals of which it made no task
        with board.read() as state:
            self._tasks = {task.id for task in state.having(*OPEN)} if only is None else set(only)

    def report(self) -> None:
        for event in events.read(self._board, self._log, self._see):
            self._on_event(event)

    def summary(self, target: str, *, ran: bool = True, interrupted: bool = False, goal_lost: bool = False) -> Summary:
        self.report()
        with self._board.read() as state:
            run = state.run if ran else Run(command="start")
            tasks = status.details(self._board, sorted(self._tasks, key=lambda name: state.tasks[name].number))
            left = _left(state, run, tasks)
            unplanned = ran and run.command != "merge" and any(g.state == "planning" for g in state.goals.values())
            notes = [f"The lead made no tasks of the goal. It said: {words}" for words in self._fruitless]
            notes += ["The lead has not finished planning."] * unplanned
            notes += ["The goal was not begun; give it again."] * goal_lost
            notes += _unread(state, tasks)
        unfinished = bool(left or unplanned or goal_lost or self._fruitless)
        code = run.halt_code if run.halt and (unfinished or run.halt_code > 1) else int(unfinished)
        commands = [task["next"] for task in tasks if task["next"]] + ["swarm start"] * unplanned
        return {
            "version": status.VERSION,
            "exit_code": 130 if interrupted else code,
            "target": target,
            "stopped": run.halt or ("The run was stopped. All work is kept." if run.stop and unfinished else None),
            "tasks": tasks,
            "cost_usd": status.usd(run.cost),
            "seconds": round(time.monotonic() - self._began, 1),
            "flaky": self._flaky,
            "notes": notes,
            "next": _next(commands),
        }

    def _see(self, event: Facts) -> None:
        if event["event"] in ("added", "retried") and self._only is None:
            self._tasks.add(event["id"])
        elif event["event"] == "flaky":
            self._flaky += [name for name in event["tests"] if name not in self._flaky]
        elif event["event"] == "planned" and not event["set"]["planned"]:
            self._fruitless.append(one_line(event["set"]["answer"], 1000) or "nothing")


def _left(state: State, run: Run, tasks: list[TaskDetail]) -> list[TaskDetail]:
    """The tasks that fell short of what this run was for."""
    left = [task for task in tasks if task["state"] not in ("completed", "cancelled")]
    if run.command == "plan" or run.merging:
        return left if run.merging else []
    # Without merging, a task can get no further than submitted, nor can what waits on it begin.
    settled = {task.id for task in state.having("submitted")}
    while more := {t["id"] for t in left if t["state"] == "pending" and settled & set(t["after"])} - settled:
        settled |= more
    return [task for task in left if task["id"] not in settled]


def _unread(state: State, tasks: list[TaskDetail]) -> list[str]:
    notes = [f"Message from {each.sender}: {one_line(each.text, 1000)}" for each in mail.unread(state, USER)]
    done = {task["id"] for task in tasks if task["state"] == "completed"}
    missed = [each.to for each in state.mail.values() if each.to in done and each.sender == USER]
    return notes + [
        f"{name} finished before reading {count(missed.count(name), 'message')} of yours."
        for name in sorted(set(missed))
    ]


def _next(commands: list[str]) -> list[str]:
    merges = [command for command in commands if command.startswith("swarm merge")]
    if len(merges) > 1:
        commands = ["swarm merge --all" if command in merges else command for command in commands]
    retries = any("retry" in command for command in commands)
    ordered = sorted(dict.fromkeys(commands + ["swarm start"] * retries), key=lambda command: command == "swarm start")
    return [each for each in ordered if not any(other.startswith(f"{each} --note") for other in ordered)]
