import json
import subprocess

from swarm.api import Swarm
from tests.cli.terminal import STYLE, OnTerminal
from tests.support.model import bash, done, write
from tests.support.world import PROGRAMS

HOSTILE = "[/bold][red] \x1b]0;title\a\x1b[2J"


def test_a_run_is_shown_live_and_leaves_only_its_lines_and_its_summary(inside):
    inside.model.play("quick", write("a.txt"), done())
    inside.model.play("slow", bash(f"sleep 600 # {HOSTILE}"))
    swarm = Swarm(inside.repo)
    swarm.add_task(f"Quick {HOSTILE}", "play:quick")
    swarm.add_task("The slow one", "play:slow")

    run = OnTerminal(inside, "start", "--check", "true", "--workers", 2)
    run.shows("1 of 2 done", "of $20.00", "bash sleep 600", "TASK-001  Quick [/bold][red]")
    watch = OnTerminal(inside, "status", "--watch", NO_COLOR="1")
    watch.shows("1 of 2 done", "The slow one", "bash sleep 600")

    assert not watch.interrupt().strip() and not STYLE.search(watch.raw)
    screen = run.interrupt()
    assert STYLE.search(run.raw)
    assert screen.count("TASK-001 landed as") == 1 and "1 of 2 tasks completed" in screen
    assert "Team" not in screen and "Ctrl-C" not in screen


def test_an_error_is_all_that_stays_on_the_screen(world):
    assert OnTerminal(world, "merge", "7").finish(2).startswith("swarm: There is no task `7`.")


def test_a_dumb_terminal_gets_plain_lines_for_what_changes(inside):
    swarm = Swarm(inside.repo)
    swarm.add_task("First")
    watch = OnTerminal(inside, "status", "--watch", TERM="dumb")
    watch.shows("First")
    swarm.add_task("Second")
    watch.shows("TASK-002  pending      Second", "2 pending")
    assert watch.interrupt().count("First") == 1 and "\x1b" not in watch.raw


def test_watching_as_json_gives_an_object_for_each_change_and_ends_with_its_reader(inside):
    command = [PROGRAMS / "swarm", "status", "--watch", "--json"]
    with subprocess.Popen(command, cwd=inside.repo, env=inside.env, stdout=subprocess.PIPE) as watch:
        assert json.loads(watch.stdout.readline())["tasks"] == []
        Swarm(inside.repo).add_task("New")
        assert json.loads(watch.stdout.readline())["tasks"][0]["title"] == "New"
        watch.stdout.close()
        assert watch.wait(60) == 0


def test_a_piped_diff_applies_exactly_and_neither_it_nor_a_terminals_holds_an_escape(inside, new_yard):
    inside.commit({"crlf": b"a\r\nb\r\n", "coloured": b"plain\n", ".gitattributes": "coloured diff\n"})
    files = {
        "crlf": b"a\r\nc\r\n",
        "latin": b"caf\xe9 \x93",
        "binary": bytes(range(256)),
        "coloured": b"\x1b]0;title\a\rover\n",
        "one \x1b byte": b"\x1b",
    }
    yard = new_yard()
    yard.take()
    for name, content in files.items():
        (yard.worktree.path / name).write_bytes(content)
    yard.submit()
    places = {"cwd": inside.repo, "env": inside.env, "check": True}

    patch = subprocess.run([PROGRAMS / "swarm", "diff", "1"], stdout=subprocess.PIPE, **places).stdout
    subprocess.run(["git", "apply"], input=patch, **places)

    assert {name: (inside.repo / name).read_bytes() for name in files} == files
    assert b"\x1b" not in patch and b"+c\r\n" in patch and b"+caf\xe9" in patch
    shown = OnTerminal(inside, "diff", 1).finish()
    assert "]0;title" in shown and "Binary files" in shown
