"""The first message of a conversation: the task or the goal, and what the repository asks of its contributors."""

from swarm.project import Project
from swarm.state.records import Goal, Task
from swarm.text import clip, listing, quoted
from swarm.tools import roles

GUIDES = ("AGENTS.md", "CLAUDE.md")
MAX_GUIDE, MAX_SUMMARY, MOST_BEFORE, MOST_FILES = 24_000, 1500, 20, 150


def identity(name: str, task: Task | None = None) -> str:
    holds = f" You hold {task.id} now. `git diff {(task.base or '')[:12]}` shows its changes so far." if task else ""
    return f"<identity>You are {name}, a teammate in a swarm.{holds}</identity>"


def of_task(project: Project, task: Task) -> str:
    """For the built-in loop and for agent programs alike, so it names no tool."""
    check = project.settings.quick_check or project.board.run.check
    rules = [
        f"The check, which must pass: `{check}`" if check else "The repository has no check yet, so test by hand.",
        task.accept and f"The acceptance command, which must exit 0: `{task.accept}`",
        task.files and f"The files that it is expected to change: {listing(list(task.files), 50)}",
        task.may_drop_tests and "It may remove existing tests, where the task calls for that.",
        task.may_change and f"It may change these protected files: {listing(list(task.may_change), 50)}",
    ]
    return _sections(
        (f"# {task.id}: {task.title}", task.body or "The title says it all."),
        ("## Terms", "\n".join(f"- {rule}" for rule in rules if rule)),
        ("## Your role", roles.find(project.settings, task.role).prompt),
        ("## The approved plan", task.plan or ""),
        ("## What the tasks before it did", _before(project, task)),
        _guide(project, task.base),
    )


def of_goal(project: Project, goal: Goal | None, commit: str) -> str:
    run = project.board.run
    with project.board.read() as state:
        unfinished = state.count("pending", "in_progress", "submitted", "failed")
    facts = [
        f"- Work lands on the branch {run.target}. Up to {project.settings.workers} teammates work at once.",
        f"- The check: `{run.check}`"
        if run.check
        else "- There is no check yet, so each `accept` matters all the more.",
        f"- No task can change these: {', '.join(project.settings.protected)}" if project.settings.protected else "",
        f"- The board already has {unfinished} unfinished tasks; list_tasks shows them." if unfinished else "",
    ]
    files = project.repo.files(commit)
    shown = files if len(files) <= MOST_FILES else project.repo.files(commit, deep=False)
    return _sections(
        ("# The goal", goal.text if goal else "There is none: the user adds the tasks. Attend only to your mail."),
        ("## The run", "\n".join(filter(None, facts))),
        ("## The files" if shown is files else "## The top of the repository", listing(shown, MOST_FILES) or "None."),
        _guide(project, commit),
    )


def own_roles(project: Project) -> str:
    names = ", ".join(project.settings.roles)
    return names and f"Besides the built-in roles for subagents, this repository has: {names}."


def outcomes(tasks: list[Task]) -> str:
    return "\n\n".join(
        f"{task.id}: {task.title}\n{clip(task.summary, MAX_SUMMARY)}"
        + (f"\nIt changed: {listing(list(task.changed), 20)}" if task.changed else "")
        for task in tasks
    )


def _before(project: Project, task: Task) -> str:
    earlier = [project.board.task(name) for name in task.after[:MOST_BEFORE]]
    reports = [report.path.name for each in earlier for report in project.folder(each.id).reports()]
    return outcomes(earlier) + (f"\n\nTheir reports: {listing(reports, 20)}" if reports else "")


def _guide(project: Project, commit: str | None) -> tuple[str, str]:
    for name in GUIDES if commit else ():
        if text := project.repo.read(commit or "", name):
            return f"## The repository's {name}", clip(text, MAX_GUIDE, name)
    return "", ""


def _sections(*sections: tuple[str, str]) -> str:
    return quoted("\n\n".join(f"{heading}\n\n{text.strip()}" for heading, text in sections if text.strip()))
