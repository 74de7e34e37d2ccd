"""Steering a run from the test's own process, which is much cheaper than a command for each look."""

import threading

import psutil

from swarm.api import Swarm
from tests.support.world import until


class Team(Swarm):
    """For a world that the test is `inside`."""

    def __init__(self, world):
        super().__init__(world.repo)
        self.model = world.model

    def add(self, name, *script, **fields):
        self.model.play(name, *script)
        return self.add_task(f"Do {name}", f"play:{name}", **fields)

    def members(self):
        status = self.status()
        return {each["name"]: each for each in (*status["teammates"], status["lead"]) if each}

    def process(self, name):
        return psutil.Process(self.members()[name]["pid"])

    def requests(self, **wanted):
        return [each for each in self.status()["requests"] if wanted.items() <= each.items()]

    def call(self, script, number=0):
        """Waits for that call to reach the model."""
        return until(lambda: self.model.of(script)[number:])[0]


class Cue(threading.Event):
    """Keeps the model from giving an answer until the test says so."""

    def then(self, answer):
        self.wait(120)
        return answer
