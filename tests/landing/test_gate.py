import pytest

from swarm.landing import branches
from swarm.landing.fitness import Refused
from swarm.landing.gate import Gate
from tests.support.world import PYTEST

SUITE = {
    "lib.py": "A = 1\n",
    "test_lib.py": "import lib\n\ndef test_a():\n    assert lib.A\n\ndef test_b():\n    pass\n",
}


def test_work_becomes_one_commit_on_its_base(world, new_yard):
    yard = new_yard()
    name = yard.take({"draft.txt": "secret\n"}, title="Add a")
    branches.save(yard.project, yard.worktree, yard.task(name))
    yard.edit({"draft.txt": None, "a.txt": "a\n"})
    assert yard.present("Because.\n\nSwarm-Task: TASK-009\x1b[2J").kind == "submit"
    branch = yard.task(name).branch
    assert branch == "swarm/TASK-001-add-a" and world.git("rev-parse", f"{branch}^@") == world.git("rev-parse", "trunk")
    message = world.git("log", "-1", "--format=%B", branch)
    assert message.startswith("Add a\n\nBecause.") and "\x1b" not in message
    assert world.git("log", "-1", "--format=%(trailers:key=Swarm-Task)", branch) == ""


def test_a_failure_is_run_once_more_and_comes_back_with_its_output(world, new_yard):
    yard = new_yard(f"echo >> '{world.root}/runs'; echo wrong-$((6*7)); touch litter; echo x > a.txt; false")
    yard.take({"a.txt": "a\n"})
    with pytest.raises(Refused, match="wrong-42"):
        yard.present()
    assert (world.root / "runs").read_text() == "\n\n"
    assert not (yard.worktree.path / "litter").exists() and (yard.worktree.path / "a.txt").read_text() == "a\n"


def test_tests_are_compared_one_by_one_with_the_base(world, new_yard):
    world.commit(SUITE)
    yard = new_yard(PYTEST)
    yard.take({"test_lib.py": SUITE["test_lib.py"].replace("test_b", "b")})
    with pytest.raises(Refused, match="gone or skipped: test_lib::test_b"):
        yard.present()
    yard.edit({"test_lib.py": "import missing\n"})
    with pytest.raises(Refused, match="cut short"):
        yard.present()
    yard.edit({**SUITE, "lib.py": "A = 2\n"})
    assert yard.present().kind == "submit"


def test_the_quick_check_stands_in_here_and_not_in_the_queue(new_yard):
    yard = new_yard("test ! -f a.txt", quick_check="true")
    name = yard.take({"a.txt": "a\n"})
    yard.present()
    yard.settle()
    assert yard.task(name).state == "pending"


def test_a_check_that_hangs_is_ended_and_names_the_setting(new_yard):
    yard = new_yard("sleep 600", check_seconds=0.2)
    yard.take({"a.txt": "a\n"})
    with pytest.raises(Refused, match="check_seconds"):
        yard.present()


def test_no_change_completes_only_if_the_acceptance_command_passes(new_yard):
    yard = new_yard()
    yard.take(accept="test -f README.md")
    assert yard.present().kind == "complete"
    yard.take(accept="test -f a.txt")
    with pytest.raises(Refused, match="Nothing has changed"):
        yard.present()
    yard.edit({"b.txt": "b\n"})
    with pytest.raises(Refused, match="acceptance command"):
        yard.present()
    yard.edit({"a.txt": "a\n"})
    assert yard.present().kind == "submit"
    yard.take({"__pycache__/a.pyc": ""})
    with pytest.raises(Refused, match="Nothing has changed"):
        yard.present()


@pytest.mark.parametrize("left", ["<<<<<<< x\na\n=======\nb\n>>>>>>> y\n", "a\n=======\nb\n", "a\nb\n>>>>>>> y\n"])
def test_conflict_markers_are_refused_until_all_are_gone(world, new_yard, left):
    yard = new_yard()
    yard.submit({"list.txt": "a\n"})
    yard.submit({"list.txt": "b\n"})
    yard.settle()
    yard.take_next({"list.txt": left})
    with pytest.raises(Refused, match=r"markers are still in list\.txt"):
        yard.present()
    yard.edit({"list.txt": "a\nb\n"})
    yard.present()
    yard.settle()
    assert world.read("list.txt") == "a\nb\n"


def test_conflict_markers_are_found_in_a_file_that_was_renamed(new_yard):
    yard = new_yard()
    yard.submit({"list.txt": "a\n"})
    yard.submit({"list.txt": "b\n"})
    yard.settle()
    yard.take_next()
    (yard.worktree.path / "list.txt").rename(yard.worktree.path / "moved.txt")
    with pytest.raises(Refused, match=r"markers are still in moved\.txt"):
        yard.present()


@pytest.mark.parametrize("option", ["--junitxml=out/r.xml", "--junit-xml r.xml", '--junitxml="$SWARM_JUNIT"'])
def test_a_report_of_the_checks_own_serves_the_ratchet_too(world, new_yard, option):
    world.commit(SUITE)
    yard = new_yard(f"{PYTEST} {option}")
    yard.take({"test_lib.py": SUITE["test_lib.py"].replace("test_b", "b")})
    with pytest.raises(Refused, match="gone or skipped: test_lib::test_b"):
        yard.present()


def test_every_pytest_of_a_check_counts_but_none_that_a_test_runs(world, new_yard):
    runs_pytest = (
        "import subprocess, sys\ndef test_it():\n    subprocess.run([sys.executable, '-m', 'pytest', 'red.py'])\n"
    )
    world.commit({**SUITE, "test_outer.py": runs_pytest, "red.py": "def test_red(): assert False\n"})
    yard = new_yard(f"{PYTEST} test_lib.py && {PYTEST} test_outer.py")
    yard.take({"test_lib.py": SUITE["test_lib.py"].replace("test_b", "b")})
    with pytest.raises(Refused, match="gone or skipped: test_lib::test_b"):
        yard.present()
    assert [event["green"] for event in yard.events("checked")] == [True] * 3


@pytest.mark.parametrize("check", ["echo NO TESTS RAN; exit 5", "make -s test"])
def test_having_no_tests_yet_is_not_failing(world, new_yard, check):
    world.commit({"Makefile": f"test:\n\t{PYTEST}\n"})
    yard = new_yard(check)
    yard.take({"a.txt": ""})
    assert yard.present().kind == "submit"


def test_a_read_only_task_must_pass_its_acceptance_command_too(new_yard):
    yard = new_yard()
    yard.take(accept="false")
    with pytest.raises(Refused, match="acceptance command"):
        Gate(yard.project, yard.claim, yard.shell(), yard.stop).present_findings("Found.")


def test_a_run_that_stops_at_its_first_failure_is_cut_short_in_colour_too(world, new_yard):
    world.commit({"test_a.py": "def test_red(): assert 0\ndef test_green(): import needed\n", "needed.py": ""})
    yard = new_yard(f"{PYTEST} -x --color=yes", allow_red=True)
    yard.take({"needed.py": None})
    with pytest.raises(Refused, match="cut short"):
        yard.present()
