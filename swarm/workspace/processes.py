"""Facts about processes, and ending those that swarm started."""

import contextlib
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

# Everything that swarm starts carries "<run>/<member>/<command>", or a part of that, in this variable.
# It finds a process that has left its parent, its group and its session.
OWNER = "SWARM_OWNER"


def birth(pid: int) -> float | None:
    """Tells a process from a later one with the same pid. None if it is dead."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # Linux counts from a boot time that moves whenever the clock is set, as after a laptop's sleep.
        while sys.platform == "linux":
            boot = psutil.boot_time()
            created = psutil.Process(pid).create_time()
            if psutil.boot_time() == boot:
                return round(created - boot, 2)
        return process.create_time()
    except psutil.Error:
        return None


def alive(pid: int, born: float) -> bool:
    now = birth(pid) if pid else None
    return now is not None and abs(now - born) < 0.005


def family(pid: int, born: float | None = None) -> list[psutil.Process]:
    """A process and its descendants. `born` is for a pid that is not a child of ours, and may have been reused."""
    if born is not None and not alive(pid, born):
        return []
    try:
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def kill(pid: int, born: float) -> None:
    end(family(pid, born))


def sweep(owner: str, *, grace: float = 0) -> None:
    """Ends all that `owner` started, again and again, since they may be starting more."""
    for _ in range(10):
        if not (found := list(_owned(owner))):
            return
        end(found, grace=grace)
        grace = 0


def end(processes: list[psutil.Process], *, grace: float = 0) -> None:
    if grace:
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.terminate()
        _wait(processes, grace)
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
    _wait(processes, 2)


def git_runs_in(folders: Iterable[Path]) -> bool:
    """While a git runs there, a lock file may be its own."""
    folders = list(folders)
    for process in psutil.process_iter(["name"]):
        if process.info["name"] == "git":
            with contextlib.suppress(psutil.Error):
                if any(Path(process.cwd()).is_relative_to(folder) for folder in folders):
                    return True
    return False


def _owned(owner: str) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if pid != os.getpid() and f"{process.environ().get(OWNER)}/".startswith(f"{owner}/"):
                yield process


def _wait(processes: list[psutil.Process], seconds: float) -> None:
    """Without reaping them: their exit codes belong to whoever started them."""
    deadline = time.monotonic() + seconds
    for process in processes:
        with contextlib.suppress(psutil.Error):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)
