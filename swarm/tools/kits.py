"""The tools that come with a role."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from swarm.tools import commands, files, reports
from swarm.tools.base import Tool
from swarm.tools.roles import Role

WORK = (
    *(files.read_file, files.search, reports.read_report, reports.write_report),
    *(files.write_file, files.edit_file, commands.bash),
)


def of_role(role: Role, extra: Sequence[Tool] = ()) -> dict[str, Tool]:
    """In a fixed order, since the list is the start of every cached prompt."""
    return {tool.name: tool for tool in (*WORK, *extra) if any(fnmatchcase(tool.name, name) for name in role.tools)}


def with_job_tools(tools: dict[str, Tool]) -> dict[str, Tool]:
    """Whoever can start a job can read it and stop it."""
    return tools | {tool.name: tool for tool in (commands.read_job, commands.stop_job) if "bash" in tools}
