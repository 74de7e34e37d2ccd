"""The sandbox's back end on Linux."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

from swarm.workspace.policy import Policy

ISOLATION = (
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--new-session"),
    "--die-with-parent",  # the parent is the thread that started it, which therefore must wait for it
)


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
    probe = subprocess.run([bwrap, *ISOLATION, "--unshare-net", "/bin/sh", "-c", ":"], capture_output=True, env={})
    return (
        f"bubblewrap cannot start here ({probe.stderr.decode(errors='replace').strip()})" if probe.returncode else None
    )


def command(policy: Policy, folder: Path, argv: list[str]) -> list[str]:
    mounts: dict[Path, list[str]] = {}
    for path in _existing(policy.readable):
        mounts[path] = ["--ro-bind", str(path), str(path)]
    masked = _existing(policy.hidden)
    for path in masked:
        mounts[path] = ["--tmpfs", str(path)] if path.is_dir() else ["--ro-bind", "/dev/null", str(path)]
    for path in _existing(policy.writable):
        mounts[path] = ["--bind", str(path), str(path)]
    if Path("/tmp") not in policy.writable:
        mounts[Path("/tmp")] = ["--bind", str(policy.tmp), "/tmp"]
    words = [word for path in sorted(mounts, key=lambda path: len(path.parts)) for word in mounts[path]]
    # Else a write into a hidden folder would seem to work, and be lost.
    sealed = [word for path in masked if mounts[path][0] == "--tmpfs" for word in ("--remount-ro", str(path))]
    offline = [] if policy.network else ["--unshare-net"]
    return [program() or "bwrap", *ISOLATION, *offline, *words, *sealed, "--chdir", str(folder), "--", *argv]


def _existing(paths: tuple[Path, ...]) -> list[Path]:
    return list(dict.fromkeys(path.resolve() for path in paths if _exists(path)))


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
