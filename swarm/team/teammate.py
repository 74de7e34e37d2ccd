"""A teammate's life: WORK and IDLE in turn, until it retires."""

from collections.abc import Callable
from typing import NamedTuple

from swarm.agent.conversation import Turn
from swarm.agent.types import Halted, OverBudget, Rejected
from swarm.errors import SwarmError
from swarm.landing import branches
from swarm.state import claims, mail, pulse, runs
from swarm.state.claims import Claim, Ending
from swarm.state.records import SWARM
from swarm.stopping import Stop, Stopped
from swarm.team import handover
from swarm.team.seat import Seat
from swarm.team.worker import Shift, Worker
from swarm.text import count, one_line
from swarm.tools import roles
from swarm.tools.dispatcher import WorktreeLost
from swarm.workspace import readiness
from swarm.workspace.git import GitError, GitKilled


class Held(NamedTuple):
    claim: Claim
    stop: Stop


class Teammate:
    def __init__(self, seat: Seat, worker: Worker) -> None:
        self._seat, self._worker = seat, worker
        self._project, self._board, self._settings = seat.project, seat.board, seat.settings
        self._calls = 0
        self._held: Held | None = None
        self._shift: Shift | None = None  # on the task that it holds, or on its mail

    def live(self) -> str | None:
        """Gives the task that it had to leave unfinished, if any. Any other way out is a crash."""
        why = f"{self._seat.name} retired, and a new teammate will go on"
        try:
            while self._calls < self._settings.max_teammate_calls and self._idle():
                self._work()
        except Stopped as stopped:
            why = f"paused: {stopped}"
        except GitKilled:
            raise
        except SwarmError as error:
            runs.halt(self._board, error)
            why = f"paused: {one_line(error.cause)}"
        unfinished = self._held.claim.task if self._held else None
        self._put_down(Ending("hand_over", why))
        return unfinished

    def _idle(self) -> bool:
        """Waits for something to do, with no model call. False once it is time to retire."""
        if self._scan():
            return True
        # Waiting for a background job is not idleness: to retire would be to lose the job.
        seconds, every = (
            (float("inf"), 0.05) if self._held else (self._settings.idle_seconds, self._settings.poll_seconds)
        )
        with self._seat.heart.doing(*((pulse.WAITING, "for a background job") if self._held else (pulse.IDLE,))):
            return bool(self._board.wait(self._scan, self._seat.stop, seconds=seconds, every=every))

    def _scan(self) -> bool:
        """Shutdown before all else; then its mail and the task that it holds; then the board."""
        self._seat.look_for_reasons_to_stop()
        self._seat.stop.check()
        if self._shift:
            return not self._shift.is_waiting() or bool(self._held and self._held.stop.why)
        with self._board.read() as state:
            if state.run.halt:
                raise Halted(state.run.halt)
            has_mail = bool(mail.unread(state, self._seat.name))
        if has_mail and (shift := self._worker.read_mail()):
            self._shift = shift
            runs.set_reading_mail(self._board, self._seat.name, True)
            self._attempt(shift.begin)
        elif claim := claims.claim_next(self._board, self._seat.name):
            self._held = Held(claim, self._seat.stop_for(claim))
            self._attempt(self._take_up)
        else:
            return False
        return True

    def _work(self) -> None:
        for _ in range(min(self._settings.max_work_calls, self._settings.max_teammate_calls - self._calls)):
            if not self._shift or self._attempt(self._step).ended:
                break
        if self._held:
            self._checkpoint(self._held.claim)

    def _step(self) -> Turn:
        assert self._shift
        limit = self._settings.max_task_calls
        if self._held and self._board.task(self._held.claim.task).calls >= limit:
            return self._failure(f"used its {count(limit, 'model call')} (max_task_calls) without finishing")
        self._calls += 1
        return self._shift.step()

    def _attempt(self, action: Callable[[], Turn]) -> Turn:
        """Runs an action of the shift, and parts with the task if that is what it comes to."""
        try:
            turn = action()
        except OverBudget as error:
            turn = self._failure(str(error))
        except Rejected as error:
            turn = Turn(ending=Ending("release", f"the provider rejected the request: {error}"))
            self._board.note("rejected", by=self._seat.name, why=str(error))
        except handover.InTheWay as error:
            turn = Turn(ending=Ending("hold", error.cause))
        except WorktreeLost:
            turn = Turn(ending=Ending("hand_over", "its worktree was removed, and is made again"))
        except Stopped as stopped:
            self._seat.stop.check()  # else only the task was called off
            turn = Turn(ending=Ending("hand_over", str(stopped)))
        if turn.ending or (turn.ended and not self._held):
            self._put_down(turn.ending or Ending("hand_over", ""))
        return turn

    def _failure(self, reason: str) -> Turn:
        trouble = self._shift.last_trouble() if self._shift else ""
        return Turn(ending=Ending("fail", f"{reason}; {trouble}" if trouble else reason))

    def _take_up(self) -> Turn:
        assert self._held
        seat, (claim, stop) = self._seat, self._held
        try:
            role = roles.find(self._settings, self._board.task(claim.task).role)
        except SwarmError as error:
            raise handover.InTheWay(f"{error.cause} Add it to swarm.toml, or edit the task.") from None
        folder = self._project.folder(claim.task)
        with seat.heart.doing(pulse.TOOL, "readying the worktree"):
            handover.move_in(self._project, seat.worktree, claim)
            failed = (
                None
                if role.read_only
                else readiness.prepare(seat.shell(folder), lambda: folder.new_output("setup"), stop)
            )
        if failed:  # the task's own edit to a manifest may be the cause, so it is told
            mail.send(self._board, SWARM, claim.task, f"The set-up command failed here:\n{failed.account(4000)}")
        self._shift = self._worker.take_up(claim, stop)
        return self._shift.begin()

    def _checkpoint(self, claim: Claim) -> None:
        """So that even the loss of the worktree costs at most one phase."""
        try:
            branches.save(self._project, self._seat.worktree, self._board.task(claim.task))
        except GitKilled:
            raise
        except GitError:  # as when a job removes a file under git's eyes
            pass

    def _put_down(self, ending: Ending) -> None:
        """The work is on its branch before the board says that anyone else may have it."""
        shift, self._shift = self._shift, None
        if shift:
            shift.close()
        if self._held:
            claim = self._held.claim
            if ending.kind in ("submit", "complete"):  # the gate has committed it
                self._seat.worktree.vacate()
            elif ending.kind != "hold":
                handover.move_out(self._project, self._seat.worktree, self._board.task(claim.task))
            claims.end(self._board, claim, ending, self._settings.max_attempts)
            self._held = None
        elif shift:
            runs.set_reading_mail(self._board, self._seat.name, False)
