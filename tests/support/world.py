"""A throwaway repository and home, a scripted model, and the `swarm` command run as a user runs it."""

import contextlib
import itertools
import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.support.model import Model

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(sys.executable).parent
KEY = "sk-dummy-key-for-a-scripted-model"
PYTEST = "python -m pytest -q"


def until(condition, seconds=60, every=0.05):
    """Gives the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(every)
    return value


def executable(path, script):
    """Writes a shell script, and gives its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def cleared_environment(home, url):
    """All that swarm, git and the SDK ever get from a test."""
    return {
        "PATH": f"{PROGRAMS}:/usr/local/bin:/usr/bin:/bin",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": url,
    }


class Running(subprocess.Popen):
    """A swarm command in the background."""

    def __init__(self, world, args):
        self._world, self._log = world, world.root / f"output-{next(world.numbers)}.txt"
        with self._log.open("w") as log:
            super().__init__(
                [PROGRAMS / "swarm", *map(str, args)],
                cwd=world.repo,
                env=world.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
            )

    @property
    def output(self):
        return self._log.read_text()

    def finish(self, code=0, seconds=150):
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.wait(seconds)
        assert self.returncode == code, f"exit {self.returncode}, not {code}:\n{self.output}{self._world.crashes()}"
        assert "Traceback" not in self.output, self.output
        assert not self._world.model.faults, self._world.model.faults
        return self.output


class World(contextlib.AbstractContextManager):
    def __init__(self, root, *, fixture=False):
        """With `fixture`, the repository is a copy of fixtures_repo; else it holds only a README."""
        self.root, self.repo, self.home = root, root / "a répo", root / "home"
        self.numbers = itertools.count()
        self.model = Model().__enter__()
        self.env = cleared_environment(self.home, self.model.url)
        self.home.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        if fixture:
            shutil.copytree(ROOT / "fixtures_repo", self.repo, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            self.write({"README.md": "A repository.\n"})
        self.git("init", "-qb", "trunk")
        self.git("add", "-A")
        self.git("commit", "-qm", "Begin")

    def __exit__(self, *_):
        while left := self.processes():
            for process in left:
                with contextlib.suppress(psutil.Error):
                    process.kill()
            time.sleep(0.02)
        self.model.__exit__()

    def git(self, *args, cwd=None):
        done = subprocess.run(["git", *args], cwd=cwd or self.repo, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, content in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, message="Change files"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def configure(self, toml):
        self.commit({"swarm.toml": toml + "\n"})

    def read(self, name):
        return (self.repo / name).read_text()

    def has(self, name):
        return (self.repo / name).exists()

    def launch(self, *args):
        return Running(self, args)

    def swarm(self, *args, code=0):
        return self.launch(*args).finish(code)

    def start(self, *args, check="true", code=0):
        output = self.swarm("start", *(["--check", check] if check else []), *args, code=code)
        assert not self.crashes(), self.crashes()
        return output

    def add(self, name, *script, flags=()):
        """Adds a task whose model plays `script`, and gives its id."""
        if script:
            self.model.play(name, *script)
        return self.swarm("task", "add", f"Do {name}", "--body", f"play:{name}", *flags).strip()

    def status(self):
        return json.loads(self.swarm("status", "--json"))

    def task(self, task_id):
        return json.loads(self.swarm("task", "show", task_id, "--json"))

    def landed(self, branch="trunk"):
        """The tasks on the branch's first-parent line, oldest first."""
        trailer = "--format=%(trailers:key=Swarm-Task,valueonly)"
        return self.git("log", "--first-parent", "--reverse", trailer, branch, "--").split()

    def saved(self, task, name):
        """A file as it is on a task's branch. `task` is as the status gives it."""
        return self.git("show", f"{task['branch']}:{name}")

    def crashes(self):
        """The tracebacks of members that crashed."""
        return "".join(log.read_text() for log in self.repo.glob(".git/swarm/logs/*.log"))

    def processes(self, name=None):
        """The live processes that were started from this world, orphans included: they alone have its HOME."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                ours = process.environ().get("HOME") == str(self.home) and process.pid != psutil.Process().pid
                if ours and name in (None, process.name()):
                    found.append(process)
        return found
