"""The routes. Each calls one method of `swarm.api`, in a thread, and answers with JSON."""

import json
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from swarm.api import LogEntry, Swarm, SwarmError
from swarm.errors import explained
from swarm.text import clip, one_line, printable
from swarm.web import report
from swarm.web.guard import Guard, refusal

STATIC = Path(__file__).parent / "static"
MAX_DIFF, MAX_ENTRY, MOST_ENTRIES = 500_000, 10_000, 1000


class Fields(BaseModel):
    """A request's body. Only its shape is checked here; the rules are the operations'."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NewTask(Fields):
    title: str
    body: str = ""
    after: list[str] = []
    accept: str | None = None


class Retry(Fields):
    note: str = ""


class Mail(Fields):
    to: str
    text: str


class Verdict(Fields):
    approve: bool
    feedback: str = ""


def application(swarm: Swarm, token: str, port: int) -> ASGIApp:
    def report_page(_: Request) -> Response:
        policy = f"{report.POLICY}; frame-ancestors 'none'"
        return HTMLResponse(report.as_html(swarm.report()), headers={"Content-Security-Policy": policy})

    routes = [
        Route("/", lambda _: FileResponse(STATIC / "index.html")),
        Route("/report.html", report_page),
        Mount("/static", StaticFiles(directory=STATIC)),
        _route("/api/status", swarm.status),
        _route("/api/report", swarm.report),
        _route("/api/tasks/{task}", swarm.task),
        _route("/api/tasks/{task}/diff", lambda task: {"diff": clip(swarm.diff(task), MAX_DIFF, "`swarm diff`")}),
        _route("/api/tasks/{task}/logs", lambda task: _latest_entries(swarm, task)),
        _route("/api/tasks/{task}/reports", swarm.reports),
        _route("/api/tasks/{task}/checks", swarm.checks),
        _route("/api/tasks", lambda **fields: swarm.task(swarm.add_task(**fields)), NewTask),
        _route("/api/tasks/{task}/cancel", swarm.cancel_task, Fields),
        _route("/api/tasks/{task}/retry", swarm.retry_task, Retry),
        _route("/api/mail", lambda to, text: {"to": swarm.send(to, text)}, Mail),
        _route("/api/requests/{request}", swarm.answer, Verdict),
    ]
    expected: dict[Any, Any] = {SwarmError: _explain, OSError: _explain, ClientDisconnect: lambda *_: Response()}
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=expected), token, port)


def _route(path: str, call: Callable[..., object], body: type[Fields] | None = None) -> Route:
    """With a `body` it is a POST. The path's parameters and the body's fields are the call's arguments."""

    async def endpoint(request: Request) -> Response:
        fields = _parsed(body, await request.body()) if body else {}
        answer = await run_in_threadpool(call, **request.path_params, **fields)
        # Escaped to ASCII, since a diff may hold bytes that are no text.
        return Response(json.dumps(answer), media_type="application/json")

    return Route(path, endpoint, methods=["POST" if body else "GET"])


def _parsed(shape: type[Fields], body: bytes) -> dict[str, Any]:
    try:
        return shape.model_validate_json(body or b"{}").model_dump()
    except ValidationError as error:
        first = error.errors()[0]
        where = one_line(".".join(map(str, first["loc"])) or "The body", 60)
        cure = f"Send a JSON object with {', '.join(shape.model_fields) or 'no fields'}."
        raise SwarmError(f"{where}: {first['msg']}.", cure) from None


def _latest_entries(swarm: Swarm, task: str) -> dict[str, object]:
    latest: deque[tuple[int, LogEntry]] = deque(enumerate(swarm.logs(task)), maxlen=MOST_ENTRIES)
    entries = [{**entry, "text": clip(entry["text"], MAX_ENTRY, "`swarm logs`")} for _, entry in latest]
    return {"left_out": latest[0][0] if latest else 0, "entries": entries}


def _explain(_: Request, error: SwarmError | OSError) -> Response:
    error = explained(error)
    return refusal(400, printable(error.cause), printable(error.cure))
