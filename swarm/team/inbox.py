"""All that reaches a conversation from outside: mail, the outcomes of jobs, and news of landings."""

from collections.abc import Collection

from swarm import globs
from swarm.agent.types import Note
from swarm.project import Project
from swarm.state import mail
from swarm.state.records import SWARM, Mail
from swarm.text import listing, tagged
from swarm.tools.jobs import Jobs
from swarm.workspace.worktree import Worktree


def shown(sender: str, text: str) -> str:
    return tagged("swarm_message", text, f'from="{sender}"')


class Mailbox:
    def __init__(self, project: Project, *addresses: str) -> None:
        self._board, self._addresses = project.board, addresses

    def unread(self) -> list[Note]:
        return [Note(message.id, shown(message.sender, message.text)) for message in self.messages()]

    def mark_read(self, ids: Collection[str]) -> None:
        mail.mark_read(self._board, ids)

    def messages(self) -> list[Mail]:
        with self._board.read() as state:
            return mail.unread(state, *self._addresses)


class TaskInbox(Mailbox):
    def __init__(self, project: Project, teammate: str, task: str, worktree: Worktree, jobs: Jobs) -> None:
        super().__init__(project, teammate, task)
        self._task, self._worktree, self._jobs = task, worktree, jobs
        self._news: dict[str, Note] = {}
        with project.board.read() as state:
            self._landings_seen = len(state.landed)

    def unread(self) -> list[Note]:
        self._look_at_landings()
        return [*super().unread(), *self._jobs.notes(), *self._news.values()]

    def mark_read(self, ids: Collection[str]) -> None:
        super().mark_read(ids)
        for note_id in ids:
            self._jobs.mark_read(note_id)
            self._news.pop(note_id, None)

    def _look_at_landings(self) -> None:
        """News rides along with a call that is made anyway, and never causes one."""
        with self._board.read() as state:
            task = state.tasks[self._task]
            landed = [state.tasks[name] for name in state.landed[self._landings_seen :]]
            self._landings_seen = len(state.landed)
        if not landed or not task.base or not self._worktree.exists():
            return
        touched = self._worktree.touched(task.base)
        for other in landed:
            if shared := [path for path in other.changed if path in touched or globs.matches(path, task.files)]:
                text = (
                    f"{other.id} ({other.title}) has landed, and changed {listing(shared, 5)}, which you are working "
                    f"on too. `git show --first-parent {(other.commit or '')[:12]}` shows how. Keep your change "
                    "compatible with it; swarm does the merging."
                )
                self._news[other.id] = Note(other.id, shown(SWARM, text))
