"""A teammate's steps in a yard whose worktrees are set up, as they are in a run."""

import os

from swarm.workspace.setup import readiness
from tests.support.world import executable


def prepare(yard):
    return readiness.prepare(yard.shell(), lambda: yard.world.root / f"{next(yard.world.numbers)}.log", yard.stop)


def take(yard, files=None):
    yard.take()
    assert prepare(yard) is None
    yard.edit(files or {})


def sh(yard, command):
    ran = yard.shell().run(command, yard.world.root / f"{next(yard.world.numbers)}.log", 60, yard.stop)
    assert ran.ok, ran.account()
    return ran.output().strip()


def land(yard):
    """The paths that the task's landing changed."""
    yard.present()
    yard.settle()
    assert yard.task(yard.claim.task).state == "completed", yard.mail(yard.claim.task)
    return set(yard.world.git("diff", "--name-only", "HEAD^", "HEAD").splitlines())


def installer(world, name, script):
    """Stands in for a package manager, and gives the worktrees in which it has run."""
    program, log = world.root / "bin" / name, world.root / "installs"
    executable(program, f'echo "${{PWD##*swarm-}}" >> "{log}"\n{script}')
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    return lambda: log.read_text().split()
