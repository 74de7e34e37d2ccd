"""The lead's own tools."""

from collections.abc import Sequence

from swarm.state import drafts, requests, runs
from swarm.state.drafts import Draft
from swarm.state.records import LEAD
from swarm.tools import roles
from swarm.tools.base import Context, Effect, ToolError, tool

MOST_PLANNED = 100
MOST_ADDED_LATER = 10  # to one goal, once it is planned


@tool(Effect.TALKS)
def create_task(
    context: Context,
    title: str,
    body: str,
    key: str | None = None,
    after: Sequence[str] = (),
    accept: str | None = None,
    files: Sequence[str] = (),
    role: str | None = None,
    may_drop_tests: bool = False,
    replaces: str | None = None,
) -> str:
    """Puts a task on the board, where a teammate may begin on it at once. `title` becomes the commit's subject.
    `body` is all that the teammate will know. `key` is your own short name for it. `after` lists the tasks that must
    land first, by id or by the key of one created earlier. `accept` is a shell command that exits 0 only once the
    task is done. `files` are the paths or globs that it will change. Set `may_drop_tests` only if it must remove or
    rename existing tests. `replaces` names a failed task: that is cancelled, and what waited on it waits on this
    one; to split it, name it in each part."""
    board = context.project.board
    if role:
        roles.find(context.project.settings, role)
    with board.read() as state:
        goal = state.goals.get(context.folder.owner)
        ours = [task for task in state.tasks.values() if task.goal == context.folder.owner and not task.replaces]
    planning = goal is not None and goal.state == "planning"
    allowed = MOST_PLANNED if planning else (goal.planned if goal else 0) + MOST_ADDED_LATER
    if len(ours) >= allowed and not replaces:  # replacements have bounds of their own
        raise ToolError("You may add no more tasks for this goal.", "Tell the user what remains, and end your turn.")
    draft = Draft(title, body, after, accept, files, role, may_drop_tests, key=key)
    return f"Created {drafts.add(board, [draft], goal=context.folder.owner, replaces=replaces)[0]}."


@tool(Effect.TALKS, repeatable=True)
def review_plan(context: Context, request_id: str, approve: bool, feedback: str = "") -> str:
    """Answers a teammate's plan. A rejection needs feedback that says what to do instead."""
    request = requests.respond(context.project.board, request_id, requests.PLAN, LEAD, approve, feedback)
    return f"{request.id} is {request.state}."


@tool(Effect.TALKS, repeatable=True)
def request_shutdown(context: Context, teammate: str) -> str:
    """Asks a teammate to save its work and leave. While work remains, a new one goes on with its task."""
    if teammate == LEAD:
        raise ToolError("That is you.", "End your turn instead.")
    request_id = runs.ask_to_leave(context.project.board, LEAD, teammate, context.project.settings.request_seconds)
    return f"Asked {teammate} to leave ({request_id})."
