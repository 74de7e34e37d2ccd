"""Goals, and what the lead owes them."""

from swarm.state import mail
from swarm.state.board import Board
from swarm.state.fold import State
from swarm.state.records import LEAD, OPEN, Goal
from swarm.text import require

MAX_TEXT = 100_000
NO_GOAL = "board"  # the lead's conversation where tasks were only ever added by hand


def validate(text: str) -> str:
    return require("goal", text, MAX_TEXT).strip()


def add(board: Board, text: str) -> str:
    """People repeat a command that they interrupted, or correct it. So the same words resume an unfinished goal,
    and other words replace one that had not yet led to any task."""
    with board.change() as change:
        for goal in change.state.goals.values():
            if goal.text == text and (goal.state == "planning" or _has(change.state, goal, *OPEN)):
                return goal.id
        for goal in change.state.goals.values():
            if goal.state == "planning" and not any(task.goal == goal.id for task in change.state.tasks.values()):
                change.put("goal_dropped", "goals", goal.id, state="done")
                change.put("lead_slept", "totals", lead_awake=None)
        goal_id = f"GOAL-{len(change.state.goals) + 1:03}"
        change.put("goal_set", "goals", goal_id, text=text)
    return goal_id


def duty(state: State) -> str | None:
    """The conversation in which the lead has something to do. Without one it is not even running."""
    if state.run.command == "merge":
        return None
    return owed(state) if state.run.command == "start" and state.run.has_lead else _unplanned(state)


def owed(state: State) -> str | None:
    goals = list(state.goals.values())
    if name := _unplanned(state) or state.totals.lead_awake:
        return name
    if mail.unread(state, LEAD):
        return goals[-1].id if goals else NO_GOAL
    return next((goal.id for goal in goals if awaits_review(state, goal)), None)


def awaits_review(state: State, goal: Goal) -> bool:
    return goal.state == "planned" and not _has(state, goal, *OPEN, "failed") and _has(state, goal, "completed")


def _unplanned(state: State) -> str | None:
    return next((goal.id for goal in state.goals.values() if goal.state == "planning"), None)


def _has(state: State, goal: Goal, *states: str) -> bool:
    return any(task.goal == goal.id for task in state.having(*states))
