"""The sandbox's back end on Linux."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from swarm.files import write_whole
from swarm.text import one_line
from swarm.workspace.sandbox.policy import TMP, Access, Policy

ISOLATION = (
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--new-session"),
    "--die-with-parent",  # the parent is the thread that started it, which therefore must wait for it
)
SYSTEM = {Path("/"): ["--ro-bind", "/"], Path("/dev"): ["--dev"], Path("/proc"): ["--proc"]}
PROBE_SECONDS = 30
Mounts = dict[Path, list[str]]  # for each place, bubblewrap's words for what to put there


@functools.cache
def program() -> str | None:
    """Found once, on the user's PATH: a command's own PATH leads into its worktree."""
    return shutil.which("bwrap")


def missing() -> str | None:
    """Why there is no sandbox here, if there is none."""
    if sys.platform != "linux":
        return "swarm has a sandbox on Linux only"
    if not (bwrap := program()):
        return "bubblewrap is not installed (on Debian or Ubuntu: `apt install bubblewrap`)"
    trial = [bwrap, *ISOLATION, "--unshare-net", *_words(SYSTEM), "/bin/sh", "-c", ":"]
    try:
        probe = subprocess.run(trial, capture_output=True, stdin=subprocess.DEVNULL, env={}, timeout=PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap cannot start here ({type(error).__name__})"
    said = one_line(probe.stderr.decode(errors="replace")) or f"exit {probe.returncode}"
    return f"bubblewrap cannot start here ({said}); it needs user namespaces" if probe.returncode else None


def command(policy: Policy, folder: Path, argv: list[str], store: Path) -> list[str]:
    """`store` is a folder for the stand-ins of files, which no confined command may be able to write to."""
    mounts = SYSTEM | _mounts(policy, store)
    # Else a write into a hidden folder would seem to work, and be lost.
    sealed = [word for path, how in mounts.items() if how == ["--tmpfs"] for word in ("--remount-ro", str(path))]
    if policy.access(TMP) is Access.HIDDEN:
        mounts = _private_tmp(policy, mounts)
    offline = [] if policy.network else ["--unshare-net"]
    return [program() or "bwrap", *ISOLATION, *offline, *_words(mounts), *sealed, "--chdir", str(folder), "--", *argv]


def _mounts(policy: Policy, store: Path) -> Mounts:
    mounts: Mounts = {}
    for path, access in policy.places.items():
        if access is Access.WRITE:
            mounts[path] = ["--dev-bind" if path.is_relative_to("/dev") else "--bind", str(path)]
        elif access is Access.READ:
            mounts[path] = ["--ro-bind", str(path)]
        elif path != TMP and policy.access(path.parent) is not Access.HIDDEN:
            mounts[path] = ["--tmpfs"] if path.is_dir() else _stand_in(b"", store)
    for path, content in policy.stand_ins.items():
        if policy.access(path) is Access.READ:
            mounts[path] = _stand_in(content, store)
    return mounts


def _private_tmp(policy: Policy, mounts: Mounts) -> Mounts:
    """The way to a mount under /tmp is made afresh: in the private folder, a command could turn it into a link."""
    ways = {TMP / path.relative_to(TMP).parts[0]: ["--tmpfs"] for path in mounts if path.is_relative_to(TMP)}
    return ways | mounts | {TMP: ["--bind", str(policy.tmp)]}


def _stand_in(content: bytes, store: Path) -> list[str]:
    """A real file, since tools that merely look for settings fail on a /dev/null that they cannot open."""
    file = store / hashlib.sha256(content).hexdigest()[:16]
    if not file.exists():
        write_whole(file, os.fsdecode(content))
    return ["--ro-bind", str(file)]


def _words(mounts: Mounts) -> list[str]:
    outer_first = sorted(mounts, key=lambda path: len(path.parts))
    return [word for path in outer_first for word in (*mounts[path], str(path))]
