"""Patches that `git apply` takes whatever the files hold, and that still cannot drive a terminal.

A pipe often ends in a terminal, as with `| head`. So a file whose changes hold control characters is given in
git's binary form, which is both exact and harmless.
"""

import re

from swarm.workspace.git import Git
from swarm.workspace.repo import Repo

# All but tab, form feed and the two kinds of line ending; and direction overrides.
CONTROL = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")
NEXT_FILE = re.compile(r"^(?=diff --git )", re.MULTILINE)
DIFF = ("-c", "core.quotePath=true", "diff-tree", "-r", "-p", "-M", "--binary")


def between(repo: Repo, old: str, new: str) -> str:
    """`os.fsencode` gives its bytes."""
    plain = _by_file(repo.git(*DIFF, old, new))
    if not any(CONTROL.search(part) for part in plain):
        return "".join(plain)
    binary = _by_file(_all_binary(repo, old, new))
    patch = "".join(coded if CONTROL.search(part) else part for part, coded in zip(plain, binary, strict=True))
    return CONTROL.sub("?", patch)  # left only where .git/info/attributes insists on text


def _all_binary(repo: Repo, old: str, new: str) -> str:
    """Away from the checkout and its index, no .gitattributes can say that a file is text."""
    git = Git(repo.common, "--git-dir=.", "-c", "diff.default.binary=true", "-c", "core.attributesFile=/dev/null")
    return git(*DIFF, old, new, env={"GIT_INDEX_FILE": "swarm/no-index"})


def _by_file(patch: str) -> list[str]:
    return NEXT_FILE.split(f"{patch}\n") if patch else []
