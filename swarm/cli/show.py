"""Answers as plain text."""

import textwrap
import time
from collections import Counter
from typing import TYPE_CHECKING

from swarm.operations.views import Event, LogEntry, RequestView, Status, Summary, TaskDetail, TaskView, TeammateView
from swarm.text import count, dollars, listing, one_line

if TYPE_CHECKING:
    from swarm.operations.clean import Cleaned

EMPTY = 'There are no tasks. Try `swarm start "a goal"`, or `swarm task add "a title"`.'
MOST_SHOWN = 40
SPEAKERS = {"user": "swarm", "assistant": "model", "thinking": "thinks", "call": "calls", "restart": "…"}


def event(happened: Event) -> str:
    return f"{time.strftime('%H:%M:%S', time.localtime(happened['at']))}  {happened['text']}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min"
        if minutes >= 60
        else f"{minutes} min {rest} s"
        if minutes
        else f"{rest} s"
    )


def size(number: float) -> str:
    for unit in ("B", "kB", "MB"):
        if number < 1000:
            return f"{number:.0f} {unit}"
        number /= 1000
    return f"{number:.1f} GB"


def task_line(view: TaskView) -> str:
    notes = [view["owner"], view["commit"] and view["commit"][:8], view["unchecked"] and "unchecked"]
    notes.append(view["cost_usd"] != 0 and (dollars(view["cost_usd"]) if view["cost_usd"] else "cost unknown"))
    aside = ", ".join(note for note in notes if isinstance(note, str))
    line = (
        f"{view['id']}  {view['state'].replace('_', ' '):<11}  {one_line(view['title'], 100)}{aside and f'  ({aside})'}"
    )
    return f"{line}\n{'':10}{view['reason']}" if view["reason"] and view["reason"] != "not begun" else line


def status(found: Status) -> str:
    run, tasks = found["run"], found["tasks"]
    states = ", ".join(
        f"{n} {state.replace('_', ' ')}" for state, n in Counter(task["state"] for task in tasks).items()
    )
    going = (
        f"Running (pid {run['pid']}, {duration(time.time() - run['started'])})"
        if run and found["running"]
        else "Not running"
    )
    lines = [f"{going} · target {found['target']} · {states or 'no tasks'} · cost {dollars(found['cost_usd'])}"]
    if run and found["running"] and run["budget_usd"]:
        lines.append(f"This run has spent {dollars(run['cost_usd'])} of {dollars(run['budget_usd'])}.")
    if run and (run["waiting"] or run["halted"]):
        lines.append(f"Waiting: {run['waiting']}" if run["waiting"] else f"The run was halted: {run['halted']}")
    lines += [f"Not yet planned: {one_line(goal)}" for goal in found["unplanned"]]
    waiting = [each for each in found["requests"] if each["state"] == "pending" and each["to"] == "user"]
    commands = [task["next"] for task in tasks if task["next"]] + ["swarm start"] * (
        bool(found["unplanned"]) and not found["running"]
    )
    return _paragraphs(
        lines,
        _tasks(tasks) or [EMPTY] * (not found["unplanned"]),
        [_teammate(each) for each in (found["lead"], *found["teammates"]) if each],
        [f"Message from {each['from']}: {one_line(each['text'], 1000)}" for each in found["messages"][-10:]],
        [f"{each['id']} waits for you: the plan for {each['task']}." for each in waiting],
        _next(list(dict.fromkeys(commands))),
    )


def summary(found: Summary) -> str:
    tasks = found["tasks"]
    if not tasks and not found["notes"] and not found["stopped"]:
        return "There was nothing to do. `swarm status` shows the board."
    done = [task for task in tasks if task["state"] == "completed"]
    left = [task for task in tasks if task["state"] != "completed"]
    flags = [
        f"{task['id']} changed existing tests: {listing(task['changed_tests'])}"
        for task in done
        if task["changed_tests"]
    ]
    flags += [
        f"{task['id']} dropped tests: {listing(task['dropped_tests'], 50)}" for task in done if task["dropped_tests"]
    ]
    flags += [f"Flaky: {listing(found['flaky'])}"] * bool(found["flaky"])
    return "\n" + _paragraphs(
        _titled(f"Landed on {found['target']}:", _tasks([task for task in done if task["commit"]])),
        _titled("Completed with nothing to land:", _tasks([task for task in done if not task["commit"]])),
        _titled("Not landed:", _tasks(left)),
        _titled("Worth a look:", [*flags, *found["notes"]]),
        [found["stopped"]] if found["stopped"] else [],
        [
            f"{len(done)} of {count(len(tasks), 'task')} completed in {duration(found['seconds'])}.",
            f"Cost: {dollars(found['cost_usd'])}",
        ],
        _next(found["next"] or [f"swarm diff {done[0]['id']}", "swarm clean"] * bool(done) if done else found["next"]),
    )


def task(detail: TaskDetail) -> str:
    facts = {
        "State": detail["state"].replace("_", " ") + (f", with {detail['owner']}" if detail["owner"] else ""),
        "Why": detail["reason"],
        "Next": detail["next"],
        "After": ", ".join(detail["after"]),
        "Accept": detail["accept"],
        "Files": ", ".join(detail["files"]),
        "Role": detail["role"],
        "May": ", ".join(
            ["drop tests"] * detail["may_drop_tests"] + [f"change {each}" for each in detail["may_change"]]
        ),
        "Branch": detail["branch"],
        "Landed": detail["commit"] and detail["commit"] + " (unchecked)" * detail["unchecked"],
        "Spent": detail["branch"] and f"{dollars(detail['cost_usd'])} in {count(detail['calls'], 'call')}",
        "Tests changed": ", ".join(detail["changed_tests"]),
        "Tests dropped": ", ".join(detail["dropped_tests"]),
        "Folder": detail["branch"] and detail["folder"],
    }
    return _paragraphs(
        [f"{detail['id']}: {detail['title']}"],
        detail["body"].splitlines(),
        [f"{name + ':':<8} {value}" for name, value in facts.items() if value],
        _titled("Approved plan:", (detail["plan"] or "").splitlines()),
        _titled("Summary:", detail["summary"].splitlines()),
        _titled("Reports:", detail["reports"]),
    )


def request(view: RequestView, *, in_full: bool) -> str:
    line = f"{view['id']}  {view['state']:<8}  {view['kind']} from {view['from']} to {view['to']}"
    line += f" for {view['task']}" if view["task"] else ""
    body = [view["text"], *([f"Feedback: {view['feedback']}"] if view["feedback"] else [])]
    return "\n".join([line, *(textwrap.indent(text, "    ") for text in body if in_full)])


def requests(views: list[RequestView]) -> str:
    mine = [view["id"] for view in views if view["state"] == "pending" and view["to"] == "user"]
    lines = [
        request(view, in_full=view["state"] == "pending")
        for view in sorted(views, key=lambda v: v["state"] == "pending")
    ]
    commands = [f"swarm approve {mine[0]}", f'swarm reject {mine[0]} --feedback "…"'] if mine else []
    return _paragraphs(lines or ["There are no requests."], _next(commands))


def log_entry(entry: LogEntry) -> str:
    subagent = f"[{entry['conversation']}] " if entry["conversation"].startswith("S-") else ""
    label = f"{subagent}{SPEAKERS.get(entry['kind'], entry['kind']):<7}"
    return label + textwrap.indent(entry["text"].rstrip(), " " * len(label))[len(label) :]


def cleaned(found: "Cleaned") -> str:
    verb = "Would remove" if found["dry_run"] else "Removed"
    folders = [f"{size(each['bytes']):>8}  {each['what']:<8}  {each['path']}" for each in found["folders"]]
    total = size(sum(each["bytes"] for each in found["folders"]))
    return _paragraphs(
        _titled(f"{verb} {total}:", folders) or ["There are no worktrees to remove."],
        _titled(f"{verb} the landed branches:", found["branches"]),
        _titled("Kept:", [f"{each['name']}: {each['why']}" for each in found["kept"]]),
    )


def _tasks(tasks: list[TaskView] | list[TaskDetail]) -> list[str]:
    """On a big board, those that need the user come first, and the rest is counted."""
    if len(tasks) <= MOST_SHOWN:
        return [task_line(each) for each in tasks]
    order = ("failed", "in_progress", "submitted", "pending", "completed", "cancelled")
    first = sorted(tasks, key=lambda each: order.index(each["state"]))[:MOST_SHOWN]
    return [*map(task_line, first), f"… and {len(tasks) - MOST_SHOWN} more: `swarm task list` shows all."]


def _teammate(view: TeammateView) -> str:
    doing = " ".join(filter(None, [view["doing"], view["detail"]]))
    silent = "  SILENT: `swarm stop " + view["name"] + "` replaces it" if view["silent"] else ""
    return f"{view['name']:<10}  {view['task'] or '':<8}  {doing}, for {duration(time.time() - view['since'])}{silent}"


def _next(commands: list[str]) -> list[str]:
    return _titled("Next:", commands if len(commands) <= 6 else [*commands[:5], commands[-1]])


def _titled(title: str, lines: list[str]) -> list[str]:
    return [title, *(textwrap.indent(line, "  ") for line in lines)] if lines else []


def _paragraphs(*paragraphs: list[str]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
