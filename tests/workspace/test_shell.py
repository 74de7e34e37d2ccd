"""Commands, with the sandbox and without."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from swarm.config import Settings
from swarm.errors import SwarmError
from swarm.stopping import Stop, Stopped
from swarm.workspace import capture
from swarm.workspace.pool import Pool
from swarm.workspace.repo import Repo
from swarm.workspace.shell import Shell
from tests.support.needs import needs_sandbox
from tests.support.world import until

# Each leaves its parent; some their session too, and one its environment (but for HOME, by which the test finds it).
STRAYS = (
    "setsid sleep 300 & (sleep 300 &); (setsid nohup sleep 300 >/dev/null 2>&1 &); "
    '(env -i HOME="$HOME" setsid sleep 300 &); '
)


@pytest.fixture(params=[pytest.param("confined", marks=needs_sandbox), "unconfined"])
def run(request, inside, tmp_path):
    repo = Repo.find(inside.repo)
    pool = Pool(repo, "board", 10**7)
    worktree = pool.worktree("work")
    worktree.check_out(repo.tip("trunk"))
    shell = Shell(worktree, pool, Settings(), request.param == "confined", f"test-{tmp_path.name}")
    return lambda command, seconds=120, stop=None: shell.run(command, tmp_path / "log", seconds, stop or Stop())


def test_a_timeout_kills_the_whole_tree(run, inside):
    ran = run(f"trap '' TERM; {STRAYS} sleep 300", seconds=1.5)
    assert ran.code is None and "timed out after 1.5 s" in ran.account()
    assert until(lambda: not inside.processes("sleep"))


def test_a_stop_kills_the_whole_tree(run, inside):
    stop = Stop()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(run, f"{STRAYS} sleep 300", stop=stop)
        until(lambda: len(inside.processes("sleep")) == 5)
        stop.set("stopped")
    assert isinstance(running.exception(), Stopped)
    assert until(lambda: not inside.processes("sleep"))


def test_what_a_command_leaves_running_neither_holds_it_up_nor_outlives_it(run, inside):
    ran = run(f"{STRAYS} sleep 0.2; echo done")
    assert ran.ok and ran.output() == "done\n"
    assert until(lambda: not inside.processes("sleep"))


def test_a_gigabyte_of_output_leaves_a_small_file_with_its_head_and_tail(run):
    ran = run("echo first; seq 999; dd if=/dev/zero bs=1048576 count=1024 2>/dev/null; seq 999; echo last")
    shown = ran.output(1000)
    assert ran.ok and shown.startswith("first\n") and shown.endswith("last\n") and str(ran.log) in shown
    assert ran.log.stat().st_size < 2 * capture.HEAD_BYTES and b"bytes were not kept" in ran.log.read_bytes()


def test_endless_or_closed_output_still_times_out(run):
    assert run("yes", seconds=0.2).code is None
    assert run("exec >&- 2>&-; sleep 300", seconds=0.2).code is None


def test_nothing_waits_for_input_or_a_terminal(run):
    assert run("cat; read line || echo none; cat /dev/tty 2>/dev/null || echo no tty").output() == "none\nno tty\n"


def test_a_failure_shows_both_streams_and_how_it_ended(run):
    assert run("echo out; echo err >&2; exit 3").account() == "out\nerr\n[exit 3]"
    assert run("kill -9 $$").code == 137
    for command in ("echo \0", "echo " + "x" * 200_000):
        with pytest.raises(SwarmError, match="A command can hold"):
            run(command)
