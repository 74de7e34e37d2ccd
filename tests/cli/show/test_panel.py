import re
import time

import pytest
from rich.cells import cell_len

from swarm.cli.show.panel import panel


def task(number, state="pending", **fields):
    plain = {"reason": None, "next": None, "held": False, "owner": None, "commit": None, "unchecked": False}
    plain["completed_at"] = None
    return {"id": f"TASK-{number:03}", "title": "表題 [/x]\x1b[2J\n" * 20, "state": state, **plain, **fields}


def status(teammates, tasks, **fields):
    doing = {"doing": "tool", "detail": "bash make\ttest\a", "since": time.time(), "silent": False}
    return {
        "target": "main",
        "running": True,
        "cost_usd": 3.0,
        "tasks": [*(task(n, "in_progress", owner=f"worker-{n}") for n in range(1, teammates + 1)), *tasks],
        "teammates": [{"name": f"worker-{n}", "task": f"TASK-{n:03}", **doing} for n in range(1, teammates + 1)],
        "lead": None,
        "run": {
            "started": time.time(),
            "cost_usd": 1.5,
            "budget_usd": 20,
            "waiting": None,
            "halted": None,
            "resume": "swarm start",
        },
        "requests": [],
        "messages": [],
        "unplanned": [],
        **fields,
    }


def crowded(teammates):
    failed = [task(n, "failed", reason="gave up", next=f'swarm task retry {n} --note "…"') for n in range(300, 310)]
    rest = [task(n, ("submitted", "pending", "completed")[n % 3]) for n in range(310, 1310)]
    plan = {"id": "REQ-001", "task": "TASK-001", "state": "pending", "to": "user"}
    return status(teammates, failed + rest, requests=[plan])


@pytest.mark.parametrize("teammates", [0, 4, 20, 64, 256])
def test_it_fits_any_terminal_and_holds_no_control_character(teammates):
    for width, height in ((80, 23), (200, 60), (40, 10), (10, 3), (1, 0)):
        lines = panel(crowded(teammates), width, height, "Footer").plain.split("\n")
        assert len(lines) <= max(height, 1)
        assert all(cell_len(line) <= width and line.isprintable() for line in lines)


def test_64_teammates_are_all_seen_beside_the_queue_the_spend_and_what_waits_for_the_user():
    shown = panel(crowded(64), 80, 23, "Footer").plain
    assert all(f"{n:>2} #{n:<3} bash" in shown for n in range(1, 65))
    for words in ("$1.50 of $20.00", "10 failed", "REQ-001", "swarm task retry 300", "Merge queue"):
        assert words in shown


def test_a_failed_task_speaks_for_those_that_wait_on_it_and_a_held_one_for_itself():
    tasks = [
        task(1, reason="waits for TASK-002, which failed", next="swarm task retry 2"),
        task(2, "failed", reason="gave up", next='swarm task retry 2 --note "…"'),
        task(3, "submitted", reason="your edits are in the way", held=True),
    ]
    needs = panel(status(0, tasks), 80, 23, "").plain.partition("Needs you\n")[2].partition("\n\n")[0]
    assert needs.split("\n") == [
        "  TASK-003 is held: your edits are in the way",
        "  swarm task retry 2  TASK-002 failed: gave up",
    ]


def test_what_was_done_last_is_shown_first():
    tasks = [task(n, "completed", completed_at=at) for n, at in ((1, 20.0), (2, 30.0), (3, 10.0))]
    assert re.findall(r"TASK-00(\d)", panel(status(0, tasks), 80, 24, "").plain) == ["2", "1", "3"]
