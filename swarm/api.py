"""Swarm from Python. This is the only public module, and the front doors use it too.

    from swarm.api import Swarm

    swarm = Swarm("path/to/repository", workers=2)
    swarm.add_task("Add CSV export", accept="pytest tests/test_export.py")
    summary = swarm.run(on_event=lambda event: print(event["text"]))

Answers are plain dictionaries, the same as the commands' JSON. Every expected error is a `SwarmError`.
"""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from swarm.errors import SwarmError, explained
from swarm.operations import status
from swarm.operations.views import Event, LogEntry, RequestView, Status, Summary, TaskDetail
from swarm.state import drafts, lifecycle, mail, requests
from swarm.state.board import Board
from swarm.state.records import USER
from swarm.workspace import processes
from swarm.workspace.repo import Repo

if TYPE_CHECKING:
    from swarm.config import Settings
    from swarm.operations.clean import Cleaned

__all__ = ["Event", "LogEntry", "RequestView", "Status", "Summary", "Swarm", "SwarmError", "TaskDetail"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _explains(method: Callable[_P, _T]) -> Callable[_P, _T]:
    @functools.wraps(method)
    def explaining(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return method(*args, **kwargs)
        except OSError as error:
            raise explained(error) from error

    return explaining


class Swarm:
    """A repository's board. Any number of these, in any processes, can be open at once, during a run or not.

    `settings` are those of swarm.toml, and win over it as flags do. Tasks are named `TASK-001`, `task-1` or `1`.
    """

    # The heavier operations are imported where they are used, so that a look at the board stays quick.

    @_explains
    def __init__(self, path: str | os.PathLike[str] = ".", **settings: Any) -> None:
        self._repo = Repo.find(Path(path).absolute())
        self._board = Board(self._repo.common / "swarm")
        self._flags = settings

    @_explains
    def add_task(
        self,
        title: str,
        body: str = "",
        *,
        after: Sequence[str] = (),
        accept: str | None = None,
        files: Sequence[str] = (),
        role: str | None = None,
        may_drop_tests: bool = False,
        may_change: Sequence[str] = (),
    ) -> str:
        """Adds a task, and gives its id."""
        self._require_role(role)
        draft = drafts.Draft(
            title, body, _listed(after), accept, _listed(files), role, may_drop_tests, _listed(may_change)
        )
        return drafts.add(self._board, [draft])[0]

    @_explains
    def edit_task(
        self,
        task: str,
        *,
        title: str | None = None,
        body: str | None = None,
        after: Sequence[str] | None = None,
        accept: str | None = None,
        files: Sequence[str] | None = None,
        role: str | None = None,
        may_drop_tests: bool | None = None,
        may_change: Sequence[str] | None = None,
    ) -> TaskDetail:
        """Changes the fields that are given. An empty text or list clears one. Its teammate is told."""
        self._require_role(role)
        lists = {"after": after, "files": files, "may_change": may_change}
        fields: dict[str, Any] = {
            "title": title,
            "body": body,
            "accept": accept,
            "role": role,
            "may_drop_tests": may_drop_tests,
        }
        fields |= {name: _listed(value) for name, value in lists.items() if value is not None}
        return self.task(drafts.edit(self._board, task, {k: v for k, v in fields.items() if v is not None}).id)

    @_explains
    def cancel_task(self, task: str) -> TaskDetail:
        """Stops work on a task. Its branch is kept, and it never lands."""
        return self.task(lifecycle.cancel(self._board, task).id)

    @_explains
    def retry_task(self, task: str, note: str = "") -> TaskDetail:
        """Gives a task new calls, attempts and budget. It keeps its work, and its teammate reads the note."""
        return self.task(lifecycle.retry(self._board, task, note).id)

    @_explains
    def run(
        self,
        goal: str | None = None,
        *,
        into: str | None = None,
        merge: bool = True,
        stay: bool = False,
        allow_red: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> Summary:
        """Works the board until nothing more can move, as `swarm start` does."""
        return self._run(on_event, "start", goal=goal, into=into, merge=merge, stay=stay, allow_red=allow_red)

    @_explains
    def plan(self, goal: str, *, on_event: Callable[[Event], None] | None = None) -> Summary:
        """Has the lead fill the board, and starts nothing."""
        return self._run(on_event, "plan", goal=goal)

    @_explains
    def merge(
        self,
        tasks: Sequence[str] | None = None,
        *,
        into: str | None = None,
        allow_red: bool = False,
        on_event: Callable[[Event], None] | None = None,
    ) -> Summary:
        """Lands these submitted tasks, or all of them, through the check and with no model call."""
        return self._run(on_event, "merge", tasks=tasks and _listed(tasks), into=into, allow_red=allow_red)

    @_explains
    def undo(self, task: str) -> str:
        """Reverts a landed task through the check, and gives the new commit."""
        from swarm.operations.undo import undo

        return undo(self._repo, self._board, self._settings(), task)

    @_explains
    def stop(self, teammate: str | None = None, *, now: bool = False) -> bool:
        """Stops the run, or one teammate, and returns once the work is saved. False if nothing was running."""
        from swarm.operations import stop

        if teammate is None:
            return stop.stop_run(self._repo, self._board, now=now)
        stop.stop_teammate(self._board, teammate, now=now)
        return True

    @_explains
    def clean(self, *, dry_run: bool = False) -> "Cleaned":
        """Removes worktrees, caches and the branches that have landed."""
        from swarm.operations.clean import clean

        return clean(self._repo, self._board, self._settings(), dry_run=dry_run)

    @_explains
    def send(self, to: str, text: str) -> str:
        """Mails a teammate, `lead`, or a task. Gives the addressee's full name."""
        with self._board.read() as state:
            alive = [each.id for each in state.members.values() if processes.alive(each.pid, each.born)]
        return mail.send(self._board, USER, to, text, alive).to

    @_explains
    def answer(self, request: str, *, approve: bool, feedback: str = "") -> RequestView:
        """Approves or rejects a plan that waits for the user."""
        return status.request_view(requests.respond(self._board, request, requests.PLAN, USER, approve, feedback))

    @_explains
    def status(self) -> Status:
        """The tasks, the live teammates, the requests and the cost."""
        return status.status(self._repo, self._board)

    @_explains
    def task(self, task: str) -> TaskDetail:
        """All about one task."""
        return status.details(self._board, [task])[0]

    @_explains
    def diff(self, task: str) -> str:
        """What a task landed, or else what it has saved so far."""
        from swarm.operations.looking import diff

        return diff(self._repo, self._board, task)

    def logs(self, task: str, *, follow: bool = False) -> Iterator[LogEntry]:
        """The conversations of a task and its subagents, or of `lead`. `follow` goes on while more can come."""
        from swarm.operations.looking import logs

        return logs(self._board, task, follow=follow)

    def events(self) -> Iterator[Event]:
        """All that has happened on the board, oldest first."""
        from swarm.operations import events

        return events.read(self._board, self._board.journal())

    def _run(self, on_event: Callable[[Event], None] | None, command: Any, **order: Any) -> Summary:
        from swarm.operations.run import Order, run

        return run(self._repo, self._board, self._settings(), Order(command, **order), on_event or (lambda event: None))

    def _settings(self) -> "Settings":
        from swarm import config

        return config.load(self._repo.root, self._flags)

    def _require_role(self, role: str | None) -> None:
        if role:
            from swarm.tools import roles

            roles.find(self._settings(), role)


def _listed(values: Sequence[str]) -> list[str]:
    """A string is a sequence too, and means one value, not its letters."""
    return [values] if isinstance(values, str) else list(values)
