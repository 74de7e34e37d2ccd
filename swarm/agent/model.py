"""Asks the model until it answers: within budget, backing off as a team, and always ready to be stopped."""

import random
import threading
import time
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING

from swarm.agent.meter import Meter
from swarm.agent.prices import Usage, cost_of, price_of
from swarm.agent.types import Halted, Prompt, Reply, Trouble
from swarm.state import pulse
from swarm.state.pulse import Pulse
from swarm.stopping import Stop

if TYPE_CHECKING:
    from swarm.agent.client import Client

FIRST_PAUSE, GROWTH, LONGEST_PAUSE = 0.25, 1.6, 30
NEVER_REACHED_SECONDS = 45  # an endpoint that has not answered once is more likely wrong than down


class Model:
    def __init__(self, client: "Client", meter: Meter, heart: Pulse, stop: Stop) -> None:
        self.client, self.meter, self._heart, self._stop = client, meter, heart, stop

    def ask(self, prompt: Prompt) -> Reply:
        first_failure, pause = None, FIRST_PAUSE
        while True:
            self._wait_for_the_team()
            try:
                return self._call(prompt)
            except Trouble as trouble:
                first_failure = first_failure or time.monotonic()
                self._give_up_if_hopeless(trouble, time.monotonic() - first_failure)
                self._pause_the_team(str(trouble), max(trouble.retry_after, pause))
                pause = min(pause * GROWTH, LONGEST_PAUSE)

    def _call(self, prompt: Prompt) -> Reply:
        """In a thread that can be abandoned, since a socket that hangs cannot be interrupted."""
        billed, began = Usage(), time.monotonic()
        future: Future[Reply] = Future()

        def progress(usage: Usage) -> None:
            nonlocal billed
            billed = usage
            self._stop.check()

        def call() -> None:
            try:
                future.set_result(self.client.stream(prompt, progress))
            except BaseException as error:
                future.set_exception(error)

        with self._heart.doing(pulse.MODEL):
            threading.Thread(target=call, daemon=True).start()
            try:
                while not wait([future], 0.1).done:
                    self._stop.check()
                return future.result()
            finally:
                whole = future.done() and not future.exception()
                if whole or billed.total:
                    cost = cost_of(billed, price_of(self.client.model, self.meter.settings))
                    self.meter.record(self.client.model, billed, cost, time.monotonic() - began, whole=whole)

    def _wait_for_the_team(self) -> None:
        self._stop.check()
        self.meter.allow()
        while (left := (run := self.meter.board.run).paused_until - time.time()) > 0:
            with self._heart.doing(pulse.WAITING, run.pause):
                # Jitter, so that the team does not come back as one.
                self._stop.sleep(left * random.uniform(1, 1.2) + random.uniform(0, 0.2))
            self.meter.allow()

    def _pause_the_team(self, why: str, seconds: float) -> None:
        with self.meter.board.change(sync=False) as change:
            if (until := time.time() + seconds) > change.state.run.paused_until:
                change.put("paused", "run", paused_until=until, pause=why)

    def _give_up_if_hopeless(self, trouble: Trouble, seconds: float) -> None:
        if trouble.unreachable and seconds > NEVER_REACHED_SECONDS and not self.meter.board.run.calls:
            raise Halted(f"No call has been answered: {trouble}.", "Check the network and ANTHROPIC_BASE_URL.")
        if seconds > self.meter.settings.outage_seconds:
            cause = f"No call got through for {seconds:.0f} s (outage_seconds): {trouble}."
            raise Halted(cause, "All work is kept. Run `swarm start` when the provider is back.", exit_code=1)
