"""The queue's pure core, driven through whole runs against a model of git and the check."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from swarm.landing.decide import Entry, Known, decide, gives_way


class Simulation:
    """A tree is a set of tasks. It fails if it holds all of some `bad` set, and a `flaky` tree fails once."""

    def __init__(self, count, bad, batch, max_checks, flaky=lambda tree: False):
        self.arriving, self.queue, self.landed, self.blamed = list(range(count)), [], [], []
        self.bad, self.batch, self.max_checks, self.flaky = bad, batch, max_checks, flaky
        self.running, self.passed, self.failures, self.checks = [], set(), Counter(), 0

    def is_bad(self, tree):
        return any(together <= tree for together in self.bad)

    def known(self, tree):
        failed = [Known.NOTHING, Known.FAILED, Known.CONDEMNED][min(self.failures[tree], 2)]
        return Known.PASSED if tree in self.passed else failed

    def tick(self):
        while True:
            depth = min(len(self.queue), self.batch * self.max_checks)
            trees = [frozenset(self.landed + self.queue[: n + 1]) for n in range(depth)]
            positions = [n for n, tree in enumerate(trees) if tree in self.running]
            step = decide([self.known(tree) for tree in trees], positions, self.batch, self.max_checks)
            if step.land:
                assert trees[step.land - 1] in self.passed and step.land <= self.batch
                self.landed, self.queue = self.landed + self.queue[: step.land], self.queue[step.land :]
            elif step.blame:
                assert self.is_bad(trees[0]), "an innocent task was blamed"
                self.blamed.append(self.queue.pop(0))
            else:
                assert len(set(step.check)) == len(step.check) <= self.max_checks
                assert not any(trees[n] in self.passed for n in step.check), "an accepted tree is checked again"
                self.checks += sum(trees[n] not in self.running for n in step.check)
                self.running = [trees[n] for n in step.check]
                assert self.running or not self.queue, "the queue stands still"
                return

    def finish(self, which):
        tree = self.running.pop(which % len(self.running))
        if self.is_bad(tree) or (self.flaky(tree) and not self.failures[tree]):
            self.failures[tree] += 1
        else:
            self.passed.add(tree)

    def run(self, chance=None):
        """With no `chance`, all arrive at once and the checks end in order."""
        for _ in range(5000):
            arrivals = chance.choice([0, 0, 1, 3]) if chance else len(self.arriving)
            self.queue, self.arriving = self.queue + self.arriving[:arrivals], self.arriving[arrivals:]
            self.tick()
            if not self.queue and not self.arriving:
                return self
            if chance and chance.random() < 0.05:
                self.running = []  # a restart
            elif self.running:
                self.finish(chance.randrange(8) if chance else 0)
        raise AssertionError("a task starves")


@settings(max_examples=300)
@given(
    count=st.integers(1, 24),
    bad=st.lists(st.frozensets(st.integers(0, 23), min_size=1, max_size=2), max_size=4),
    batch=st.integers(1, 12),
    max_checks=st.integers(1, 4),
    flakiness=st.sampled_from([2, 5, 1000]),
    chance=st.randoms(use_true_random=True),
)
def test_only_accepted_trees_land_every_good_task_does_and_none_starves(
    count, bad, batch, max_checks, flakiness, chance
):
    run = Simulation(count, bad, batch, max_checks, lambda tree: sum(tree) % flakiness == 1).run(chance)
    assert sorted(run.landed + run.blamed) == list(range(count))
    assert not run.is_bad(frozenset(run.landed))
    assert all(any(task in together for together in bad) for task in run.blamed)


def test_32_tasks_take_one_check_and_at_most_9_with_a_culprit_anywhere():
    for max_checks in (1, 4):
        assert Simulation(32, [], 32, max_checks).run().checks == 1
        assert max(Simulation(32, [frozenset([n])], 32, max_checks).run().checks for n in range(32)) <= 9


def test_of_two_starving_tasks_only_one_gives_way():
    older, newer, fresh = Entry(1, 2, 9.0, ["a"]), Entry(2, 3, 5.0, ["a"]), Entry(3, 0, 1.0, ["a"])
    assert gives_way(newer, older) and not gives_way(older, newer)
    assert gives_way(fresh, newer) and not gives_way(fresh._replace(paths=["b"]), newer)
