"""Mail and requests."""

from swarm.agent.types import Result
from swarm.state import mail, pulse, requests
from swarm.state.claims import holding
from swarm.state.records import LEAD, SWARM, Request
from swarm.text import count, one_line, quoted
from swarm.tools.base import Context, Effect, ToolError, tool
from swarm.tools.board import held

MOST_LISTED = 30


@tool(Effect.TALKS)
def send_message(context: Context, to: str, text: str) -> str:
    """Sends a message to a teammate (such as worker-2), to `lead`, to `user`, or to a task (such as TASK-002: whoever
    holds it reads it, now or later). Any answer comes by itself; do not wait for one."""
    return f"Sent to {mail.send(context.project.board, context.caller, to, text).to}."


@tool(Effect.READS)
def check_inbox(context: Context) -> str:
    """Looks for new messages. They also reach you by themselves before each of your turns."""
    waiting = len(context.inbox.unread()) if context.inbox else 0
    return f"{count(waiting, 'new message')}, which you will find below." if waiting else "No new messages."


@tool(Effect.READS)
def list_requests(context: Context) -> str:
    """Lists the latest requests, for plan approval and shutdown, and where each stands."""
    with context.project.board.read() as state:
        latest = list(state.requests.values())[-MOST_LISTED:]
    lines = (
        f"{each.id} [{requests.state_of(each)}] {each.kind} from {each.sender} to {each.to}: {one_line(each.text)}"
        for each in latest
    )
    return quoted("\n".join(lines)) or "There are no requests."


@tool(Effect.TALKS, repeatable=True)
def submit_plan(context: Context, plan: str) -> str | Result:
    """Where your task says that a plan must be approved: submits it, waits, and answers with the verdict. Say which
    files you will change, how, and how you will test it."""
    board, settings = context.project.board, context.project.settings
    if settings.plan_approval == "off":
        return "No approval is needed in this run. Go ahead."
    request_id = _ask(context, plan)

    def verdict() -> Request | None:
        requests.expire_overdue(board)
        with board.read() as state:
            return request if (request := state.requests[request_id]).state != "pending" else None

    with context.heart.doing(pulse.WAITING, f"for the {settings.plan_approval} to answer {request_id}"):
        answer = board.wait(verdict, context.stop, every=0.5)
    assert answer
    feedback = f"\nFeedback: {quoted(answer.feedback)}" if answer.feedback else ""
    if answer.state == "approved":
        return f"{request_id} is approved. Go ahead.{feedback}"
    return Result(f"{request_id} is {answer.state}. Submit a new plan.{feedback}", failed=True)


def _ask(context: Context, plan: str) -> str:
    """Opens the request, or finds the one that this very call opened before the task changed hands."""
    settings = context.project.settings
    with holding(context.project.board, held(context)) as (change, task):
        for request in change.state.requests.values():
            same = (request.task, request.call, request.to) == (task.id, context.call_id, settings.plan_approval)
            if same and requests.state_of(request) != "expired":
                return request.id
        if task.plan:
            raise ToolError("This task's plan is approved already.", "Go ahead.")
        requests.withdraw(change, task.id)
        to, seconds = settings.plan_approval, settings.request_seconds
        request_id = requests.ask(change, requests.PLAN, context.caller, to, plan, seconds, task.id, context.call_id)
        if to == LEAD:
            text = f"{request_id}: {context.caller} asks you to review this plan for {task.id}.\n\n{plan}"
            mail.post(change, SWARM, LEAD, f"{text}\n\n{task.outline}", about=request_id)
        return request_id
