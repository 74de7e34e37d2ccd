"""Submodules are there to read, and edits in them never land."""

import shutil

import pytest

from swarm.errors import SwarmError
from swarm.landing.fitness import Refused
from swarm.team import handover
from tests.support.chores import land, sh, take
from tests.support.needs import needs_sandbox


@pytest.fixture
def vendored(inside):
    """The submodule `vendor`, with `vendor/inner` inside it."""
    inside.git("config", "--global", "protocol.file.allow", "always")
    for name in ("inner", "outer"):
        inside.git("clone", "-q", ".", f"../{name}")
    inside.git("submodule", "add", "-q", str(inside.root / "inner"), "inner", cwd=inside.root / "outer")
    inside.git("commit", "-qm", "Add inner", cwd=inside.root / "outer")
    inside.git("submodule", "add", "-q", str(inside.root / "outer"), "vendor")
    inside.git("submodule", "update", "-q", "--init", "--recursive")
    inside.git("commit", "-qm", "Add vendor")
    return inside


@needs_sandbox
def test_nested_submodules_are_there_and_follow_the_target_with_no_config_changed(vendored, new_yard):
    configs = {path: path.read_bytes() for path in vendored.repo.glob(".git/**/config")}
    check = "test -e vendor/inner/README.md -a -e vendor/built && touch vendor/stray"
    yard = new_yard(check, setup="touch vendor/built", sandbox="on")
    take(yard, {"a": "a"})
    assert land(yard) == {"a"}
    vendored.git("rm", "-q", "README.md", cwd=vendored.repo / "vendor")
    vendored.git("commit", "-qm", "Move on", cwd=vendored.repo / "vendor")
    vendored.git("commit", "-qam", "Update vendor")
    take(yard)
    assert sh(yard, "git status -s --ignore-submodules=untracked; ls vendor").split() == ["built", "inner"]
    assert configs == {path: path.read_bytes() for path in configs}


@pytest.mark.parametrize("initialised", [True, False])
def test_edits_in_a_submodule_are_refused_and_then_set_aside(vendored, new_yard, initialised):
    if not initialised:
        vendored.git("submodule", "deinit", "-f", "vendor")
    yard, edited = new_yard(), "vendor/inner/README.md" if initialised else "vendor/new.txt"
    take(yard, {"a": "a", edited: "edited"})
    with pytest.raises(Refused, match=f"inside a submodule.*{edited}"):
        yard.present()
    handover.move_out(yard.project, yard.worktree, yard.task("1"))
    assert next(yard.project.pool.folder.glob(f"rescued/*/{edited}")).read_text() == "edited"


def test_work_lands_beside_a_submodule_whose_folder_is_ignored(vendored, new_yard):
    vendored.commit({".gitignore": "vendor/\n"})
    yard = new_yard()
    take(yard, {"a": "a"})
    sh(yard, "git -C vendor commit -q --allow-empty -m 'Must not be staged'")
    assert land(yard) == {"a"}


def test_a_commit_in_a_submodule_is_an_edit_too(vendored, new_yard):
    yard = new_yard()
    take(yard, {"vendor/README.md": "edited"})
    sh(yard, "git -C vendor commit -qam Edit && git commit -qam 'Move vendor'")
    with pytest.raises(Refused, match="inside a submodule"):
        yard.present()


def test_a_submodule_is_known_without_gitmodules(inside, new_yard):
    inside.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    inside.git("commit", "-qm", "Add a bare link")
    yard = new_yard()
    take(yard, {"vendor/new.txt": "new"})
    assert yard.worktree.snapshot().in_submodules == ["vendor/new.txt"]


def test_a_submodule_that_lacks_its_commit_says_what_to_run(vendored, new_yard):
    vendored.git("update-index", "--cacheinfo", f"160000,{'1' * 40},vendor")
    vendored.git("commit", "-qm", "Point elsewhere")
    with pytest.raises(SwarmError, match="git submodule update"):
        new_yard().take()


def test_a_task_can_remove_a_submodule(vendored, new_yard):
    yard = new_yard()
    take(yard, {".gitmodules": None})
    shutil.rmtree(yard.worktree.path / "vendor")
    assert land(yard) == {".gitmodules", "vendor"}
