"""The user's untracked files, copied into each worktree."""

from tests.support.chores import installer, land, prepare, sh, take


def test_copies_come_by_name_glob_and_folder_and_never_land(inside, new_yard):
    inside.commit(
        {".gitignore": ".env\n*.pem\ndata/\nnode_modules/\n", ".worktreeinclude": "# keys\n*.pem\n!old.pem\n"}
    )
    wanted = {".env", "api/.env", "certs/a b[1].pem", *(f"data/{n}" for n in range(120))}
    inside.write(dict.fromkeys((*wanted, "old.pem", "node_modules/x/.env"), "secret"))
    (inside.repo / "data/link").symlink_to("0")
    yard = new_yard("test -e .env -a -L data/link", copy=[".env", "./data", "missing.txt"])
    take(yard)
    assert set(sh(yard, "grep -rl secret").splitlines()) == wanted
    yard.edit({".gitignore": "!.env\n!*.pem\n!data/\n", "certs/README": "new"})
    assert land(yard) == {".gitignore", "certs/README"}


def test_copies_follow_the_users_files_and_forget_a_tasks_edits(inside, new_yard):
    inside.write({"a.env": "a", "b.env": "b", "c.env": "c"})
    yard = new_yard(copy=["*.env"])
    take(yard, {"a.env": "spoilt"})
    yard.submit()
    inside.write({"b.env": "changed"})
    (inside.repo / "c.env").unlink()
    take(yard)
    assert sh(yard, "cat *.env") == "achanged" and inside.read("a.env") == "a"


def test_the_queue_keeps_what_set_up_made_beside_a_copy(inside, new_yard):
    inside.commit({".gitignore": "data/\n"})
    inside.write({"data/in/seed": "seed"})
    yard = new_yard("test -e data/db/seed", copy=["seed"], setup="cp -r data/in data/db")
    for name in ("a", "b"):
        take(yard, {name: name})
        assert land(yard) == {name}


def test_set_ups_edit_to_a_copy_stays_and_is_made_again_on_a_fresh_copy(inside, new_yard):
    installs = installer(inside, "ready", "echo $SWARM_SLOT >> .env")
    inside.write({".env": "old "})
    yard = new_yard(copy=[".env"], setup="ready")
    take(yard)
    prepare(yard)
    assert sh(yard, "cat .env") == "old 1" and installs() == ["work-1"]
    inside.write({".env": "newer "})
    prepare(yard)
    assert sh(yard, "cat .env; echo spoilt > .env") == "newer 1"
    prepare(yard)
    assert sh(yard, "cat .env") == "newer 1"


def test_a_copy_never_goes_through_a_link_that_a_task_made(inside, new_yard):
    inside.write({"config/.env": "secret"})
    yard = new_yard(copy=[".env"])
    take(yard)
    (outside := inside.root / "outside").mkdir()
    sh(yard, f"rm -r config; ln -s '{outside}' config")
    prepare(yard)
    assert not any(outside.iterdir())
