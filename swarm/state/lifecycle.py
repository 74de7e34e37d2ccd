"""How a task is set back, fails, is cancelled, and is given another chance."""

from swarm.errors import SwarmError
from swarm.state import mail, requests
from swarm.state.board import Board, Change, find_task
from swarm.state.drafts import MAX_GENERATION, require_unfinished
from swarm.state.records import LEAD, SWARM, USER, Task
from swarm.text import count, one_line, require, spoken

MAX_REASON = 500


def lose_attempt(change: Change, task: Task, event: str, reason: str, max_attempts: int) -> None:
    attempts, reason = task.attempts + 1, one_line(reason, MAX_REASON)
    change.put(event, "tasks", task.id, state="pending", owner=None, attempts=attempts, reason=reason)
    if attempts >= max_attempts:
        fail(change, task, f"gave up after {count(attempts, 'attempt')} (max_attempts); the last: {reason}")


def fail(change: Change, task: Task, reason: str) -> None:
    change.put("failed", "tasks", task.id, state="failed", owner=None, reason=reason)
    requests.withdraw(change, task.id)
    if change.state.run.has_lead and task.generation < MAX_GENERATION:
        news = f"{task.id} failed: {reason}"
        if task.branch:
            news += f"\nIts work is on the branch {task.branch}; a replacement starts from the target."
        mail.post(change, SWARM, LEAD, f"{news}\n\n{task.outline}", about=task.id)


def cancel(board: Board, name: str) -> Task:
    with board.change() as change:
        task = find_task(change.state, name)
        require_unfinished(task)
        if any(outcome["id"] == task.id for each in change.state.landings.values() for outcome in each.outcomes):
            raise SwarmError(
                f"{task.id} has passed the check and is landing.",
                f"Once it has (`swarm start` finishes what a kill cut short), `swarm undo {task.number}` reverts it.",
            )
        if task.state != "cancelled":
            # The owner stays until it has saved the work and let go.
            change.put("cancelled", "tasks", task.id, state="cancelled", held=False, reason="cancelled by the user")
            requests.withdraw(change, task.id)
            mail.withdraw(change, task.id)
    return board.task(task.id)


def retry(board: Board, name: str, note: str = "") -> Task:
    """Keeps the work and the conversation, and renews the calls, the attempts and the budget."""
    require("note", note, mail.MAX_TEXT, empty=True)
    with board.change() as change:
        task = find_task(change.state, name)
        if task.state in ("in_progress", "completed"):
            cure = f'`swarm send {task.id} "…"` tells its teammate something.' if task.owner else "Add a new task."
            raise SwarmError(f"{task.id} is {spoken(task.state)}, so there is nothing to retry.", cure)
        if task.state == "submitted" and change.state.landings:
            raise SwarmError(f"{task.id} may be landing right now.", "Try again in a moment.")
        renewed = {"calls": 0, "attempts": 0, "budget_used": 0.0}
        change.put("retried", "tasks", task.id, state="pending", held=False, reason=None, **renewed)
        mail.withdraw(change, task.id)
        if note.strip():
            mail.post(change, USER, task.id, note)
    return board.task(task.id)
