"""The one place where git is called."""

import contextlib
import os
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from swarm.errors import FREE_SPACE, SwarmError
from swarm.stopping import Stop
from swarm.text import MODEL_SECRETS, clip
from swarm.workspace import processes

try:
    import git as gitpython
except ImportError:  # GitPython looks for git as it is imported
    raise SwarmError("git was not found.", "Install git 2.38 or later, and put it on PATH.") from None

# Set by git for its hooks and aliases. Each would point our calls at somebody else's repository or index.
REDIRECTS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_SHALLOW_FILE"),
    *("GIT_GRAFT_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_LITERAL_PATHSPECS", "GIT_ICASE_PATHSPECS"),
    *("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS"),
)
ALWAYS = (
    "core.hooksPath=/dev/null",  # a task can add a hook, and --no-verify does not stop them all
    "core.fsmonitor=false",
    "core.packedRefsTimeout=30000",
    "core.filesRefLockTimeout=2000",
    "gc.auto=0",  # a collection would race with every other teammate
    "maintenance.auto=false",
    "submodule.recurse=false",
    "color.ui=false",
    "log.showSignature=false",
)


class GitError(SwarmError):
    pass


class GitKilled(GitError):
    """Git died in mid-step, so its silence is no answer and its locks may be left."""


class Limit(NamedTuple):
    """For a command that may hang, and is safe to kill."""

    seconds: float
    stop: Stop


class Reply(NamedTuple):
    code: int
    out: str
    err: str


class Git:
    """Only GitPython's command wrapper is used: its object model gives wrong answers under threads."""

    def __init__(self, folder: Path, *options: str, always: Sequence[str] = ALWAYS) -> None:
        self.folder = folder
        settings = [word for setting in always for word in ("-c", setting)]
        # -C, because GitPython runs in the current folder when its own is missing.
        self._command = ["git", "-C", str(folder), *settings, *options]

    def __call__(self, *args: str, feed: str = "", env: Mapping[str, str] | None = None) -> str:
        """The output, less its final newline. A failure raises."""
        reply = self.attempt(*args, feed=feed, env=env)
        if reply.code:
            raise self.failure(args, reply)
        return reply.out.removesuffix("\n")

    def names(self, *args: str) -> list[str]:
        """For commands given `-z`."""
        return self(*args).split("\0")[:-1]

    def attempt(
        self, *args: str, feed: str = "", env: Mapping[str, str] | None = None, limit: Limit | None = None
    ) -> Reply:
        # GitPython copies os.environ, and has no way to leave a variable out.
        unset = [word for name in REDIRECTS if name in os.environ for word in ("-u", name)]
        blanked = {name: "" for name in MODEL_SECRETS if name in os.environ}
        handle = gitpython.Git("/").execute(
            [*(["env", *unset] if unset else []), *self._command, *args],
            as_process=True,
            istream=subprocess.PIPE if feed else None,
            env={"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **blanked, **(env or {})},
            start_new_session=True,  # Ctrl-C must not cut a landing in two
        )
        process = handle.proc
        assert process
        out, err = _within(limit, process, os.fsencode(feed)) if limit else process.communicate(os.fsencode(feed))
        if out is None:
            return Reply(124, "", err.decode())
        if process.returncode < 0:
            raise GitKilled(f"`git {_verb(args)}` was killed in {self.folder}.", "`swarm start` repairs what it left.")
        return Reply(process.returncode, os.fsdecode(out), err.decode(errors="replace").strip())

    def failure(self, args: tuple[str, ...], reply: Reply) -> GitError:
        cause = f"`git {_verb(args)}` failed in {self.folder}: {clip(reply.err or reply.out, 2000)}"
        if "died of signal" in reply.err:
            return GitKilled(cause, "`swarm start` repairs what it left.")
        full = "No space left" in reply.err or "quota exceeded" in reply.err
        return GitError(cause, FREE_SPACE if full else "Mend that and try again. Saved work is safe.")


def _within(limit: Limit, process: subprocess.Popen[bytes], feed: bytes | None) -> tuple[bytes | None, bytes]:
    deadline = time.monotonic() + limit.seconds
    try:
        while time.monotonic() < deadline:
            limit.stop.check()
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.communicate(feed, timeout=0.1)
            feed = None
        return None, f"no answer within {limit.seconds:g} s".encode()
    finally:
        if process.poll() is None:
            processes.end(processes.family(process.pid))


def _verb(args: tuple[str, ...]) -> str:
    return next(word for word in args if not word.startswith("-") and "=" not in word)


def version() -> tuple[int, ...]:
    return gitpython.Git().version_info
