"""Says so where swarm's own confinement is the likely cause of a failure, and names the setting that lifts it."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from swarm.text import listing
from swarm.workspace.sandbox.policy import TMP, Access, Policy

READ_ONLY = re.compile(r"Read-only file ?system|EROFS|readonly database", re.IGNORECASE)
OFFLINE = re.compile(
    r"Network is unreachable|name resolution|resolve host|service not known|dns error|Connection ?refused"
    r"|(couldn't|could not|failed to) connect|ENOTFOUND\b|EAI_AGAIN|ECONNREFUSED|ENETUNREACH",
    re.IGNORECASE,
)
# A path may hold spaces only where it is quoted.
PATH = re.compile(r"""(?<=['"])/[^'"\n\0]+(?=['"])|(?<![\w./])(?:~|\$HOME)?/[^\s'"\0:;,()]+""")


def for_failure(command: str, output: str, policy: Policy | None, withheld: Collection[str]) -> str:
    """The command counts as evidence too, for many a test fails without a word."""
    both = f"{command}\n{output}"
    hints = list(_of_sandbox(policy, output, both)) if policy else []
    if names := sorted(name for name in withheld if re.search(rf"\b{re.escape(name)}\b", both)):
        hints.append(
            f"Secret variables are hidden from commands, with the sandbox or without: {listing(names)}. "
            "The user can allow one with `pass_env` in swarm.toml."
        )
    return "".join(f"\n[swarm: {text}]" for text in hints)


def _of_sandbox(policy: Policy, output: str, both: str) -> Iterator[str]:
    if READ_ONLY.search(output):
        yield (
            "The sandbox lets commands write only to the worktree and /tmp, and never to .git (swarm makes the "
            "commits). The user can allow another folder with `writable` in swarm.toml."
        )
    if not policy.network and OFFLINE.search(output):
        yield (
            "The sandbox has no network, not even the machine's localhost. The user can allow it with "
            "`network = true` in swarm.toml, or --network."
        )
    if hidden := [name for name in dict.fromkeys(PATH.findall(both)) if _is_hidden(policy, name)]:
        yield f"The sandbox hides {listing(hidden, 3)}. The user can allow a path with `writable` in swarm.toml."


def _is_hidden(policy: Policy, name: str) -> bool:
    """Whether it is there for the user and not for the command. The way to a visible place is no secret."""
    path = Path(os.path.realpath(os.path.expanduser(name.replace("$HOME", "~", 1))))
    if path == TMP or not os.path.exists(path) or policy.access(path) is not Access.HIDDEN:
        return False
    return not any(place.is_relative_to(path) for place, access in policy.places.items() if access is not Access.HIDDEN)
