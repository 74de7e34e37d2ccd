"""The lead: it plans, and afterwards runs only while something needs it."""

import dataclasses

from swarm.agent.conversation import Conversation
from swarm.agent.transcript import Transcript
from swarm.agent.types import Rejected
from swarm.errors import SwarmError, Unfinished
from swarm.state import goals, mail, requests
from swarm.state.records import LEAD, SWARM
from swarm.team import briefs, prompts
from swarm.team.builtin import TEAM_TOOLS
from swarm.team.inbox import Mailbox
from swarm.team.seat import Seat
from swarm.text import clip
from swarm.tools import kits, leading, roles
from swarm.tools.dispatcher import Dispatcher

MAX_CALLS = 60  # each time that it is woken
TOOLS = kits.of_role(roles.BUILT_IN["researcher"]) | {
    tool.name: tool for tool in (*TEAM_TOOLS, leading.create_task, leading.review_plan, leading.request_shutdown)
}


class Lead:
    def __init__(self, seat: Seat) -> None:
        self._seat, self._project, self._board = seat, seat.project, seat.board
        self._mailbox = Mailbox(seat.project, LEAD)

    def live(self) -> None:
        while name := self._wake():
            tip = self._project.repo.tip(self._seat.run.target or "")
            if tip is None:
                raise SwarmError(f"The branch {self._seat.run.target} is gone.", "Bring it back.")
            self._seat.worktree.check_out(tip)
            self._sleep(name, self.attend(name, tip))

    def attend(self, name: str, tip: str) -> str:
        """Goes on with a goal's conversation until the turn ends. Gives the lead's last words."""
        seat = self._seat
        context = seat.context(self._project.folder(name), seat.settings.lead_model, seat.stop)
        context = dataclasses.replace(context, tools=TOOLS, read_only=True, inbox=self._mailbox)
        transcript = Transcript(context.folder.transcript)

        def opening() -> list[str]:
            with self._board.read() as state:
                goal = state.goals.get(name)
            return [briefs.of_goal(self._project, goal, tip), briefs.own_roles(self._project)]

        conversation = Conversation(
            transcript, context.model(), prompts.LEAD, Dispatcher(context), opening, self._mailbox
        )
        conversation.resume()
        ended, reminded = transcript.awaits_user, False
        for _ in range(MAX_CALLS):
            if ended and not self._mailbox.unread():
                if reminded or not (waiting := self._unanswered()):
                    break
                reminded = True
                transcript.tell(prompts.UNANSWERED.format(ids=", ".join(waiting)))
            try:
                turn = conversation.step()
            except Rejected as error:
                raise Unfinished(
                    f"The provider rejected the lead's request: {error}", "Try another --lead-model."
                ) from None
            if turn.ending:
                return turn.ending.text
            ended = turn.ended
        return transcript.last_words if ended else f"The lead stopped after {MAX_CALLS} calls, without finishing."

    def _unanswered(self) -> list[str]:
        with self._board.read() as state:
            return [request.id for request in requests.pending(state, requests.PLAN, LEAD)]

    def _wake(self) -> str | None:
        self._seat.stop.check()
        with self._board.change() as change:
            state = change.state
            if (name := goals.duty(state)) is None:
                return None
            change.put("lead_woke", "totals", lead_awake=name)
            if (goal := state.goals.get(name)) and goals.awaits_review(state, goal) and state.run.command == "start":
                landed = briefs.outcomes([task for task in state.having("completed") if task.goal == name])
                change.put("last_look", "goals", name, state="reviewing")
                mail.post(change, SWARM, LEAD, prompts.LAST_LOOK.format(tasks=clip(landed, 30_000)))
        return name

    def _sleep(self, name: str, words: str) -> None:
        words = clip(words, mail.MAX_TEXT)
        with self._board.change() as change:
            change.put("lead_slept", "totals", lead_awake=None)
            change.note("lead_said", text=words)
            goal = change.state.goals.get(name)
            if goal and goal.state == "planning":
                planned = sum(task.goal == name for task in change.state.tasks.values())
                change.put(
                    "planned", "goals", name, state="planned" if planned else "done", planned=planned, answer=words
                )
            elif goal and goal.state == "reviewing":
                change.put("reviewed", "goals", name, state="done", answer=words)
