"""A landing that is cut short, in the user's own checkout."""

import contextlib
import subprocess

import pytest

from swarm.landing import lander
from swarm.workspace.git import GitKilled
from tests.support.model import done, write
from tests.support.world import executable, until

OLD = {"a.txt": "old a\n", "gone.txt": "gone\n", "m.txt": "old m\n" * 2000, "z.txt": "old z\n", "shape": "a file\n"}
NEW = {"a.txt": "new a\n", "b/new.txt": "new\n", "m.txt": "new m\n" * 2000, "z.txt": "new z\n", "shape/x": "x\n"}


@pytest.fixture
def land(inside, project):
    old = inside.commit(OLD)
    inside.git("switch", "-qc", "work")
    inside.git("rm", "-q", "gone.txt", "shape")
    new = inside.commit(NEW, f"Merge\n\nSwarm-Task: TASK-001\nSwarm-Board: {project.board.id}")
    inside.git("switch", "-q", "trunk")
    outcome = {"state": "completed", "commit": new}
    return lambda: lander.land(project, "trunk", old, new, [(project.board.task("1"), outcome)])


@pytest.fixture
def die_writing(inside):
    """`die_writing(name)` kills the next git that writes that file in the user's checkout."""

    def arm(name):
        armed = inside.root / "filter-armed"
        armed.touch()
        script = f'if test -d .git && rm "{armed}" 2>/dev/null; then kill -9 $PPID; fi\nexec cat'
        inside.git("config", "filter.deadly.smudge", str(executable(inside.root / "filter", script)))
        inside.write({".git/info/attributes": f"{name} filter=deadly\n"})

    return arm


def killed(land):
    with pytest.raises(GitKilled):
        land()


def is_open(project):
    with project.board.read() as state:
        return bool(state.landings)


@contextlib.contextmanager
def users_git(world, *args, cwd=None, feed=b""):
    """It waits on its input until the block ends."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["git", *args], cwd=cwd or world.repo, env=world.env, **pipes) as git:
        git.stdin.write(feed)
        git.stdin.flush()
        yield git


def test_half_written_files_are_taken_back_and_the_users_edits_stay(inside, project, land, die_writing):
    die_writing("m.txt")
    killed(land)
    assert inside.read("a.txt") == "new a\n" and not inside.has("m.txt") and inside.has(".git/index.lock")
    inside.write({"m.txt": NEW["m.txt"][:4096], "z.txt": "mine\n", "README.md": "mine\n"})

    lander.recover(project)

    assert inside.git("status", "--porcelain").split() == ["M", "README.md", "M", "z.txt"]
    assert inside.read("z.txt") == "mine\n" and project.board.task("1").state == "pending"
    inside.git("restore", "z.txt")
    assert land() is None and {name: inside.read(name) for name in NEW} == NEW


def test_a_rollback_that_was_cut_short_is_finished(inside, project, land, die_writing):
    die_writing("z.txt")
    killed(land)
    inside.write({"m.txt": OLD["m.txt"][:8192]})
    lander.recover(project)
    assert inside.git("status", "--porcelain") == "" and not is_open(project)


def test_files_are_taken_back_though_the_user_has_committed_since(inside, project, land, die_writing):
    die_writing("z.txt")
    killed(land)
    (inside.repo / ".git/index.lock").unlink()
    inside.commit({"a.txt": "mine\n"})
    lander.recover(project)
    assert inside.git("status", "--porcelain") == "" and inside.read("a.txt") == "mine\n"


def test_an_index_that_moved_without_the_branch_is_taken_back(inside, project, land, trap):
    trap("--ff-only", 'git -C "$2" read-tree -mu trunk work; touch "$2/.git/refs/heads/trunk.lock"; kill -9 $$')
    killed(land)
    assert inside.read("z.txt") == "new z\n"
    lander.recover(project)
    assert inside.git("status", "--porcelain") == "" and land() is None


def test_a_git_that_fails_after_moving_the_target_has_landed(project, land, trap):
    trap("--ff-only", "real; exit 1")
    land()
    assert project.board.task("1").state == "completed"


def test_a_landing_is_recognised_after_the_user_has_amended_it(inside, project, land, trap):
    trap("--ff-only", "real; kill -9 $$")
    killed(land)
    inside.git("commit", "-q", "--amend", "--no-edit", "--date=2001-01-01T00:00")
    lander.recover(project)
    assert project.board.task("1").commit == inside.git("rev-parse", "HEAD")


@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_lock_that_the_users_git_holds_is_never_removed(inside, project, land, trap, elsewhere):
    trap("--ff-only", "kill -9 $$")
    killed(land)
    where = [f"--git-dir={inside.repo}/.git"] if elsewhere else []
    with users_git(inside, *where, "update-index", "--stdin", cwd=inside.home if elsewhere else None):
        until(lambda: inside.has(".git/index.lock"))
        assert land().brief and inside.has(".git/index.lock") and is_open(project)
    assert land() is None and inside.git("status", "--porcelain") == ""


def test_a_lock_older_than_the_landing_is_named_and_left(inside, land):
    inside.write({".git/index.lock": ""})
    assert "index.lock exists" in land().reason and inside.has(".git/index.lock")


def test_an_editors_idle_git_does_not_keep_a_stale_lock_alive(inside, land, die_writing):
    die_writing("m.txt")
    with users_git(inside, "cat-file", "--batch"):
        killed(land)
        assert land() is None
    assert inside.git("status", "--porcelain") == ""


def test_a_supervisor_killed_just_after_the_target_moved_does_not_land_twice(inside, trap):
    task = inside.add("a", write("a.txt"), done())
    trap("--ff-only", "real; kill -9 $PPID")
    inside.start(code=-9)
    assert inside.landed() == [task] and inside.task(task)["state"] == "submitted"
    inside.start()
    assert inside.landed() == [task] and inside.task(task)["commit"] == inside.git("rev-parse", "HEAD")
    assert len(inside.model.calls) == 2
