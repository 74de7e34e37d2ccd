"""What a later run makes of what an earlier one left half done."""

import contextlib
import shlex

import psutil

from tests.support.model import Answer, bash, done, use, write
from tests.support.world import until


def test_the_hinted_command_keeps_the_flags_and_mail_is_read_before_a_completion_is_repeated(world):
    began, check = world.root / "began", f"test ! -f old.txt || {{ touch {world.root}/began; sleep 600; }}"
    task = world.add("a", write("old.txt"), done(), use("bash", command="mv old.txt new.txt"), done())
    run = world.launch("start", "--into", "result", "--sandbox", "off", "--check", check)
    until(began.exists)
    world.swarm("stop")
    run.finish(code=1)
    world.swarm("send", task, "Call it new.txt")
    world.swarm(*shlex.split(world.task(task)["next"])[1:])
    assert "Call it new.txt" in world.model.of("a")[2].last
    assert world.landed("result") == [task] and world.landed() == [] and not world.task(task)["unchecked"]


def test_a_rejected_request_fails_its_own_task_and_stops_neither_the_lead_nor_the_team(world):
    world.model.play("lead", Answer(status=400))
    refused = world.add("refused", Answer(status=400, error={"message": "not this one"}))
    slip = world.add("slip", lambda call: [Answer(status=400), write("a.txt"), done()][call.number])
    world.start("--workers", 1, code=1)
    failed = world.task(refused)
    assert failed["state"] == "failed" and "not this one" in failed["reason"]
    assert world.landed() == [slip] and world.task(slip)["attempts"] == 0
    world.start()
    assert len(world.model.of("lead")) == 1


def test_the_task_of_a_killed_run_can_be_retried_with_its_edits_saved(world):
    world.add("a", lambda call: done() if "That will do" in call.heard else bash("touch a.txt; sleep 600"))
    run = world.launch("start", "--check", "true", "--workers", 1)
    until(lambda: world.processes("sleep"))
    for process in world.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.suspend()  # so that none saves anything on seeing another die
    for process in world.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    run.wait()
    world.swarm("task", "retry", 1, "--note", "That will do")
    assert "a.txt" in world.swarm("diff", 1)
    world.start()
    assert world.has("a.txt")
