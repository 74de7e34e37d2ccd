"""Measures the first model call of a process that was forked as a teammate is, against a scripted model."""

import gc
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import psutil

from tests.support.model import Model
from tests.support.world import ROOT, cleared_environment

FORKS = 9


def fork_and_call() -> None:
    """Prints each child's CPU seconds and private bytes."""
    gc.disable()
    import swarm.team.member  # noqa: F401
    from swarm.agent.client import Client
    from swarm.agent.types import Prompt
    from swarm.config import Settings

    gc.freeze()
    gc.enable()
    for _ in range(FORKS):
        if not os.fork():
            began, prompt = time.process_time(), Prompt("Be brief.", [], [{"role": "user", "content": "Hello"}])
            Client("scripted", Settings()).stream(prompt, lambda usage: None)
            print(json.dumps([time.process_time() - began, psutil.Process().memory_full_info().uss]), flush=True)
            os._exit(0)
        os.wait()


def main() -> None:
    with Model() as model, tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-c", "from scripts.first_call import fork_and_call; fork_and_call()"]
        lines = subprocess.check_output(command, cwd=ROOT, env=cleared_environment(home, model.url)).splitlines()
    seconds, private = map(statistics.median, zip(*map(json.loads, lines), strict=True))
    print(f"Median of {len(lines)} forks: {seconds * 1000:.0f} ms of CPU, {private / 1e6:.1f} MB of private memory")


if __name__ == "__main__":
    main()
