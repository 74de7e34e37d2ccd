"""The user goes on working while tasks wait to land."""

import pytest


@pytest.fixture
def gated(world, new_yard):
    """A submitted task whose check is running, and a function that lets the check end and the queue settle."""
    world.commit({"old.txt": "old\n"})
    began, go = world.root / "began", world.root / "go"
    yard = new_yard(f"test ! -f a.txt || {{ touch '{began}'; until test -f '{go}'; do sleep 0.02; done; }}")
    yard.submit({"a.txt": "a\n"})
    yard.tick_until(began.exists)

    def finish():
        go.touch()
        yard.settle()
        return yard.task("1")

    return finish


@pytest.mark.parametrize("how", ["edited", "staged", "deleted", "untracked", "ignored", "file for a folder"])
def test_what_is_uncommitted_holds_only_the_task_that_would_harm_it(world, new_yard, how):
    world.commit({"old.txt": "old\n", ".gitignore": "*.env\n"})
    theirs = {"untracked": "new.txt", "ignored": "my.env", "file for a folder": "dir/a"}.get(how, "old.txt")
    mine = theirs.split("/")[0]
    yard = new_yard()
    held, free = yard.submit({theirs: "theirs\n", ".gitignore": ""}), yard.submit({"free.txt": ""})
    (world.repo / mine).unlink() if how == "deleted" else world.write({mine: "mine\n"})
    if how == "staged":
        world.git("add", mine)
    before = world.git("status", "--porcelain", "--ignored")
    yard.settle()
    assert world.landed() == [free] and world.git("status", "--porcelain", "--ignored") == before
    assert not world.has(mine) if how == "deleted" else world.read(mine) == "mine\n"
    assert yard.task(held).state == "submitted" and mine in yard.task(held).reason

    world.git("stash", "-q", "--all")
    yard.tick_until(lambda: world.landed() == [free, held])


def test_autostash_and_merge_options_are_not_obeyed(world, gated):
    world.git("config", "merge.autoStash", "true")
    world.git("config", "branch.trunk.mergeOptions", "--squash")
    world.write({"old.txt": "mine\n"})
    assert gated().commit == world.git("rev-parse", "HEAD")
    assert world.read("old.txt") == "mine\n" and world.git("stash", "list") == ""


def test_a_new_commit_is_built_on_and_checked_again(world, gated):
    mine = world.commit({"mine.txt": "mine\n"})
    assert world.git("rev-parse", f"{gated().commit}^1") == mine


@pytest.mark.parametrize("how", ["reset", "amend"])
def test_a_dropped_commit_never_comes_back(world, gated, how):
    dropped = world.git("rev-parse", "HEAD")
    if how == "reset":
        world.git("reset", "-q", "--hard", "HEAD^")
    else:
        world.git("mv", "old.txt", "renamed.txt")
        world.git("commit", "-q", "--amend", "-m", "Amended")
    assert gated().state == "completed"
    assert world.has("a.txt") and not world.has("old.txt") and dropped not in world.git("rev-list", "HEAD")


def test_after_a_switch_the_target_moves_and_the_other_branch_does_not(world, gated):
    world.git("switch", "-qc", "other")
    assert gated().state == "completed"
    assert world.landed() == ["TASK-001"] and world.landed("other") == [] and not world.has("a.txt")


def test_the_target_is_moved_in_whichever_worktree_has_it(world, gated):
    world.git("switch", "-q", "--detach")
    world.git("worktree", "add", "-q", str(world.root / "linked"), "trunk")
    gated()
    assert (world.root / "linked/a.txt").exists() and world.git("status", "-s", cwd=world.root / "linked") == ""


def test_a_rebase_in_progress_is_waited_for(world, gated):
    world.git("-c", "sequence.editor=sed -i s/pick/edit/", "rebase", "-qi", "HEAD^")
    task = gated()
    assert task.state == "submitted" and "rebase" in task.reason and world.landed() == []


def test_a_merge_in_progress_is_waited_for(world, gated):
    world.git("switch", "-qc", "side")
    world.commit({"side.txt": ""})
    world.git("switch", "-q", "trunk")
    world.git("merge", "-q", "--no-ff", "--no-commit", "side")
    assert "merge" in gated().reason and world.landed() == []


def test_the_users_index_lock_is_waited_for_and_left_alone(world, new_yard):
    yard, lock = new_yard(), world.repo / ".git/index.lock"
    name = yard.submit({"a.txt": ""})
    lock.touch()
    yard.tick_until(lambda: "index.lock" in (yard.task(name).reason or ""))
    assert not yard.task(name).held and lock.exists()
    lock.unlink()
    yard.settle()
    assert world.landed() == [name]


def test_a_target_that_the_user_broke_blames_no_task(world, new_yard):
    yard = new_yard("test ! -f broken || test -f mended")
    names = [yard.submit({f"{n}.txt": ""}) for n in range(6)]
    world.commit({"broken": ""})
    yard.settle()
    for task in map(yard.task, names):
        assert (task.state, task.attempts) == ("submitted", 0) and "fails on trunk itself" in task.reason
    assert len(yard.events("checked")) == 4, "twice on the target, and twice on the whole stack"
    mender = yard.submit({"mended": ""})
    yard.tick_until(lambda: sorted(world.landed()) == [*names, mender])


def test_an_obstacle_that_only_git_sees_holds_no_other_task_of_the_batch(world, new_yard):
    world.commit({"old.txt": "one\ntwo\nthree\nfour\n"})
    yard = new_yard()
    held, free = yard.submit({"old.txt": "1\ntwo\nthree\nfour\n"}), yard.submit({"free.txt": ""})
    world.git("mv", "old.txt", "new.txt")
    world.git("commit", "-qm", "Rename")
    world.write({"new.txt": "mine\n"})
    yard.settle()
    assert world.landed() == [free] and "new.txt" in yard.task(held).reason and world.read("new.txt") == "mine\n"


def test_a_commit_on_a_returned_tasks_branch_undoes_nobodys_work(world, new_yard):
    yard = new_yard()
    yard.submit({"shared.txt": "a\n", "only-a.txt": ""})
    second = yard.submit({"shared.txt": "b\n"})
    world.git("switch", "-q", yard.task(second).branch)
    yard.settle()
    world.commit({"shared.txt": "a\n", "fix.txt": ""})
    world.git("switch", "-q", "trunk")
    yard.take_next()
    yard.present()
    yard.settle()
    assert len(world.landed()) == 2 and world.has("only-a.txt") and world.has("fix.txt")
