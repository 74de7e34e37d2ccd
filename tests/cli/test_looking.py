import json
import subprocess
import sys


def test_an_empty_board_says_what_to_type(world, typed):
    assert "swarm task add" in typed(world, "status").out
    assert "swarm task add" in typed(world, "task", "list").out
    assert "nothing to do" in typed(world, "start").out
    status = json.loads(typed(world, "status", "--json").out)
    assert (status["version"], status["target"], status["running"], status["tasks"]) == (1, "trunk", False, [])


def test_every_folder_of_the_repository_has_the_one_board(world, typed):
    world.commit({"deep/er/file": ""})
    assert typed(world, "-C", "deep/er", "task", "add", "First").out == "TASK-001\n"
    flags = ["--body", "Why.", "--after", "task-1", "--accept", "true", "--files", "a", "--files", "b/*", "--json"]
    assert json.loads(typed(world, "-C", world.repo, "task", "add", "Second", *flags).out) == {"id": "TASK-002"}
    task = json.loads(typed(world, "-C", "deep", "task", "show", "2", "--json").out)
    assert (task["body"], task["after"], task["accept"], task["files"]) == ("Why.", ["TASK-001"], "true", ["a", "b/*"])
    assert json.loads(typed(world, "diff", "2", "--json").out) == {"id": "TASK-002", "diff": ""}
    assert json.loads(typed(world, "logs", "2", "--json").out) == []
    assert typed(world, "task", "list").out.splitlines() == [
        "TASK-001  pending      First",
        "TASK-002  pending      Second",
        "          waits for TASK-001",
    ]
    assert world.git("status", "--porcelain", "--ignored") == ""


def test_a_tasks_text_cannot_drive_the_terminal(world, typed):
    typed(world, "task", "add", "Clear \x1b[2J it", "--body", "\x1b]0;title\x07")
    for command in ("status", "task list", "task show 1"):
        assert "\x1b" not in typed(world, *command.split()).out


def test_a_look_at_the_board_loads_neither_the_sdk_nor_the_settings(world):
    for command in (["task", "add", "A task"], ["status"]):
        python = [sys.executable, "-X", "importtime", "-m", "swarm"]
        ran = subprocess.run([*python, *command], cwd=world.repo, env=world.env, capture_output=True, check=True)
        loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.decode().splitlines()}
        assert "swarm.api" in loaded
        assert not loaded & {"anthropic", "rich", "swarm.config"}
