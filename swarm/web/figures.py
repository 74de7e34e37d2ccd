"""The wording that the report's two forms, text and HTML, share."""

from swarm.api import Report, TaskResult
from swarm.text import duration, listing

TEAM_TIME = {
    "model": "model calls",
    "tools": "tools, git and waits",
    "checks": "checks",
    "plans": "plans awaiting a verdict",
    "idle": "idle",
}
OTHER_TIME = {
    "lead": "the lead at work",
    "queue": "tasks in the merge queue",
    "queue_checks": "the queue's checks",
}


def fine_duration(seconds: float) -> str:
    """To a tenth of a second while under a minute, since parts of a second add up over many tasks."""
    return f"{seconds:.1f} s" if seconds < 59.95 else duration(seconds)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def prompt_tokens(tokens: dict[str, int]) -> int:
    return tokens["input"] + tokens["cache_read"] + tokens["cache_write"]


def team_time(report: Report) -> list[tuple[str, float, float]]:
    """Each part's name, seconds and share."""
    whole = sum(report["time"][part] for part in TEAM_TIME) or 1
    return [(name, report["time"][part], report["time"][part] / whole) for part, name in TEAM_TIME.items()]


def other_time(report: Report) -> list[tuple[str, float]]:
    return [(name, report["time"][part]) for part, name in OTHER_TIME.items()]


def completed(report: Report) -> dict[str, list[TaskResult]]:
    """Under a heading for each branch, since runs may have had different targets."""
    groups: dict[str, list[TaskResult]] = {}
    for task in sorted(report["tasks"], key=lambda task: not task["commit"]):
        if task["state"] == "completed":
            heading = f"Landed on {task['target']}" if task["commit"] else "Completed with nothing to land"
            groups.setdefault(heading, []).append(task)
    return groups


def flags(report: Report) -> list[str]:
    """What a reviewer should look at, with every test named."""
    found = []
    landed = [task for task in report["tasks"] if task["commit"]]
    for task in landed:
        if task["changed_tests"]:
            found.append(f"{task['id']} changed existing tests: {', '.join(task['changed_tests'])}")
        if task["dropped_tests"]:
            found.append(f"{task['id']} dropped tests: {', '.join(task['dropped_tests'])}")
    if unchecked := [task["id"] for task in landed if task["unchecked"]]:
        found.append(f"Landed unchecked: {listing(unchecked)}")
    return found + [f"Flaky (passed and failed on one tree): {name}" for name in report["flaky"]]
