"""When set-up runs, and what becomes of the files that it makes."""

import pytest

from swarm.landing.fitness import Refused
from swarm.team import handover
from swarm.workspace.setup import installers
from swarm.workspace.worktree import Worktree
from tests.support.chores import installer, land, prepare, sh, take
from tests.support.needs import needs_sandbox


@pytest.mark.parametrize(
    ("names", "pyproject", "command"),
    [
        ("pyproject.toml", "", ""),
        ("uv.lock poetry.lock go.sum", "not TOML", "uv sync && go mod download"),
        ("uv.lock", '[project.optional-dependencies]\ntest = ["pytest"]\ngpu = ["torch"]', "uv sync --extra test"),
        ("uv.lock", '[dependency-groups]\nqa = ["pytest"]\n[tool.uv.workspace]', "uv sync --all-packages --group qa"),
        ("package.json yarn.lock Cargo.lock", "", "yarn install && cargo fetch"),
        ("package.json", "", "npm install --no-package-lock --no-audit --no-fund"),
        ("Cargo.toml", "", ""),
    ],
)
def test_set_up_is_found_from_the_files(inside, monkeypatch, names, pyproject, command):
    installer(inside, "npm", "")
    monkeypatch.setenv("PATH", str(inside.root / "bin"))
    assert installers.detect(names.split(), pyproject) == command


def test_set_up_runs_once_in_each_worktree_and_again_when_a_manifest_changes(inside, new_yard):
    script = "mkdir -p deps; cp app/package.json deps/; cp app/package.json yarn.lock; echo stamp >> README.md"
    installs = installer(inside, "yarn", script)
    inside.commit({"yarn.lock": "1", "app/package.json": "1"})
    yard = new_yard("cmp deps/package.json app/package.json")
    for name in ("a", "b"):
        take(yard, {name: name})
        assert land(yard) == {name}
    assert installs() == ["work-1", "check-1"]
    take(yard, {"app/package.json": "2"})
    assert land(yard) == {"app/package.json", "yarn.lock"}
    take(yard)
    assert installs() == ["work-1", "check-1"] * 2


def test_set_up_runs_again_when_its_script_changes_or_its_product_is_gone(inside, new_yard):
    inside.commit({"ready.sh": "mkdir -p deps; echo 1 > deps/n"})
    yard = new_yard(setup="sh ./ready.sh")
    take(yard, {"ready.sh": "mkdir -p deps; echo 2 > deps/n"})
    prepare(yard)
    assert sh(yard, "cat deps/n && rm -r deps") == "2"
    prepare(yard)
    assert sh(yard, "cat deps/n") == "2"


def test_set_up_through_make_runs_again_when_the_makefile_changes(inside, new_yard):
    installer(inside, "make", "cp Makefile made")
    inside.commit({"Makefile": "1"})
    yard = new_yard(setup="make deps")
    take(yard, {"Makefile": "2"})
    prepare(yard)
    assert sh(yard, "cat made") == "2"


def test_a_failed_set_up_names_the_setting_and_is_tried_again(inside, new_yard):
    yard = new_yard(setup=f"touch half-made; test -e '{inside.root}/mended'")
    yard.take({"a": "a"})
    assert "`setup` in swarm.toml" in prepare(yard).account()
    with pytest.raises(Refused, match="set-up command fails"):
        yard.present()
    (inside.root / "mended").touch()
    assert land(yard) == {"a"}


@needs_sandbox
def test_a_set_up_that_installs_hooks_is_told_to_leave_that_out(new_yard):
    yard = new_yard(setup="git config core.hooksPath .githooks", sandbox="on")
    yard.take()
    hint = prepare(yard).hint
    assert "leave that step out" in hint and "`writable`" not in hint


def test_what_a_killed_set_up_left_is_not_saved_as_the_tasks_work(inside, new_yard, monkeypatch):
    yard = new_yard(setup="mkdir deps; touch deps/half; echo stamp >> README.md; false")
    task = yard.take()
    with monkeypatch.context() as killed:
        killed.setattr(Worktree, "_take_stock", lambda *_: None)
        prepare(yard)
    handover.move_out(yard.project, yard.worktree, yard.task(task))
    assert yard.task(task).head == inside.git("rev-parse", "HEAD")


def test_a_task_can_add_its_own_file_beside_a_few_that_set_up_made(new_yard):
    yard = new_yard("test -e docs/api.md", setup="mkdir -p docs deps; touch docs/api.md deps/{0..100}")
    take(yard, {"docs/guide.md": "mine", "deps/more": "a cache"})
    assert land(yard) == {"docs/guide.md"}


def test_a_folder_that_set_up_made_takes_work_once_the_user_tracks_it(inside, new_yard):
    yard = new_yard(setup="mkdir -p made; touch made/{0..100} made/kept")
    take(yard, {"a": "a"})
    land(yard)
    inside.commit({"made/kept": ""})
    take(yard, {"made/new": "new"})
    assert land(yard) == {"made/new"}
