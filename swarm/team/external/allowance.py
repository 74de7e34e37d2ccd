"""A program's cost is known only when its run ends. So where it takes a cap, that is set aside from the budget."""

import contextlib
from collections.abc import Iterator

from swarm.agent.meter import Meter
from swarm.state import pulse
from swarm.state.board import Change
from swarm.state.records import OPEN
from swarm.stopping import Stop
from swarm.team.seat import Seat

LOOK_SECONDS = 0.25
WORTH_A_RUN = 0.25  # of an even share of the budget; with less, it is better to wait for what others hand back


@contextlib.contextmanager
def granted(seat: Seat, meter: Meter, stop: Stop) -> Iterator[float | None]:
    """Gives the cap in USD, or None if there is no budget. The cost must be recorded before this ends."""
    with seat.heart.doing(pulse.WAITING, "for other runs to hand back what they did not spend"):
        while (cap := _take(seat, meter)) == 0:
            stop.sleep(LOOK_SECONDS)
    try:
        yield cap
    finally:
        with seat.board.change(sync=False) as change:
            _set_aside(change, seat, 0)


def _take(seat: Seat, meter: Meter) -> float | None:
    """0 if it has to wait."""
    meter.allow()
    with seat.board.change(sync=False) as change:
        state, settings = change.state, seat.settings
        run, task = state.run, state.tasks.get(meter.task or "")
        limits = [settings.task_budget - task.budget_used] if task and settings.task_budget is not None else []
        if run.budget is not None:
            held = [member.allowance for member in state.members.values() if member.allowance]
            sharers = min(settings.workers, state.count(*OPEN)) - len(held) if task else 1
            limits.append(share := (run.budget - run.budget_used - sum(held)) / max(sharers, 1))
            if share <= 0 or (held and share < WORTH_A_RUN * run.budget / settings.workers):
                return 0
            _set_aside(change, seat, min(limits))
        return min(limits, default=None)


def _set_aside(change: Change, seat: Seat, amount: float) -> None:
    if seat.name in change.state.members:  # what a member holds goes with it, however it ends
        change.put("allowed", "members", seat.name, allowance=amount)
