"""Roles: a prompt, a set of tools and perhaps a model, for a subagent or for a whole task."""

from collections.abc import Sequence
from typing import NamedTuple

from swarm.config import RoleSettings, Settings
from swarm.errors import SwarmError, did_you_mean

READING = ("read_file", "search", "read_report", "write_report")
WRITING = ("write_file", "edit_file", "bash")
OWN_TOOLS = (*READING, *WRITING)
MCP_PREFIX = "mcp__"


class Role(NamedTuple):
    prompt: str
    tools: Sequence[str] = (*OWN_TOOLS, f"{MCP_PREFIX}*")
    model: str | None = None

    @property
    def uses_mcp(self) -> bool:
        return any(name.startswith(MCP_PREFIX) for name in self.tools)

    @property
    def read_only(self) -> bool:
        return not self.uses_mcp and not any(name in WRITING for name in self.tools)


BUILT_IN = {
    "researcher": Role(
        "You are a researcher. You find things in the repository and change nothing. Search widely before you read "
        "closely, and report only what you have seen, with paths and line numbers. Asked for the files that need a "
        "change, be complete: pass every one to write_report in `files`, one call for each kind (such as code and "
        "docs), and answer with the counts alone.",
        READING,
    ),
    "reviewer": Role(
        "You are a reviewer. You read and change nothing. Look for what is wrong, missing or untested, and for what "
        "breaks a caller. Give each finding a path, a line and the case in which it fails, the worst first. Leave "
        "out matters of taste. If you find nothing, say so.",
        READING,
    ),
    "code-writer": Role(
        "You write code. Read a file before you change it, follow its conventions, and make the smallest change "
        "that does the whole job."
    ),
    "doc-writer": Role(
        "You write documentation. Keep each page's voice and layout, check what you state against the code, and "
        "change only what the job calls for."
    ),
}
ANY_TASK = Role("")


def all_of(settings: Settings) -> dict[str, Role]:
    return BUILT_IN | {name: _configured(name, role) for name, role in settings.roles.items()}


def find(settings: Settings, name: str | None) -> Role:
    roles = all_of(settings)
    if name and name not in roles:
        raise SwarmError(f"There is no role `{name}`.", f"{did_you_mean(name, roles)} The roles: {', '.join(roles)}.")
    return roles[name] if name else ANY_TASK


def _configured(name: str, settings: RoleSettings) -> Role:
    """One that has the name of a built-in role changes only what it sets."""
    base = BUILT_IN.get(name, ANY_TASK)
    tools = list(base.tools if settings.tools is None else settings.tools)
    for tool in tools:
        if tool not in OWN_TOOLS and not tool.startswith(MCP_PREFIX):
            cure = f"{did_you_mean(tool, OWN_TOOLS)} A role can have: {', '.join(OWN_TOOLS)}."
            raise SwarmError(f"The role `{name}` in swarm.toml names the tool `{tool}`.", cure)
    kept = [each for each in tools if each in READING or not settings.read_only]
    return Role(settings.prompt or base.prompt, kept, settings.model)
