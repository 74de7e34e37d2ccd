from tests.support.model import done, write


def test_clean_removes_only_branches_that_hold_nothing_but_what_landed(inside, swarm):
    for name in "abcd":
        inside.model.play(name, write(f"{name}.txt"), done())
        swarm.add_task(name, f"play:{name}", after=["1", "2", "3"] if name == "d" else [])
    inside.start()
    landed, extended, in_use, dropped = (task["branch"] for task in swarm.status()["tasks"])
    inside.git("reset", "-q", "--hard", "HEAD^")
    inside.git("switch", "-q", extended)
    inside.commit({"more.txt": "more\n"})
    inside.git("switch", "-q", in_use)

    preview = inside.swarm("clean", "--dry-run")
    assert "Would remove" in preview and landed in inside.git("branch")
    cleaned = swarm.clean()

    assert cleaned["branches"] == [landed] and landed not in inside.git("branch")
    assert [each["name"] for each in cleaned["kept"]] == [extended, in_use, dropped]
    assert all(each["path"] in preview for each in cleaned["folders"])
    assert len(inside.git("worktree", "list").splitlines()) == 1 and not swarm.clean()["folders"]
