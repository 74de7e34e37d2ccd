"""Which of a worktree's files land, and which never may."""

import os
import shutil

import pytest

from swarm.landing.fitness import Refused
from tests.support.chores import land, sh, take
from tests.support.world import executable


def test_caches_never_land_even_if_staged_and_the_queue_keeps_only_what_set_up_made(inside, new_yard):
    inside.commit({".gitignore": "*.out\n"})
    build = "mkdir -p target; touch target/CACHEDIR.TAG; echo run >> target/runs; touch check.out"
    yard = new_yard(f"test -e deps/a && test $SWARM_SLOT = 1 -o ! -e check.out && {build}", setup="mkdir deps; >deps/a")
    litter = ("__pycache__/a.pyc", "web/node_modules/a.js", "env/pyvenv.cfg", "env/a", "x/CACHEDIR.TAG", "x/y/z")
    for name, staging in (("a", "true"), ("b", "git add -A")):
        take(yard, dict.fromkeys((name, *litter), ""))
        sh(yard, staging)
        assert land(yard) == {name}
    assert (yard.project.pool.worktree("check").path / "target/runs").read_text().count("run") > 1


def test_read_only_folders_that_a_check_leaves_do_not_stop_the_next(inside, fake, new_yard):
    if os.geteuid() == 0:  # who could write to them anyway
        fake("git", f'exec setpriv --bounding-set=-dac_override {shutil.which("git")} "$@"')
    inside.commit({"lib/n": "0"})
    yard = new_yard("test ! -e out && mkdir out && touch out/a && chmod 555 out lib")
    for number in "12":
        take(yard, {"lib/n": number})
        assert land(yard) == {"lib/n"}


def test_a_file_that_a_commit_hook_makes_lands_only_if_the_hook_stages_it(inside, new_yard):
    executable(inside.repo / ".git/hooks/pre-commit", "echo $$ > lint.log; touch index.md; git add index.md")
    yard = new_yard()
    take(yard, {"a": "a"})
    assert land(yard) == {"a", "index.md"}


def test_a_huge_stray_file_is_refused_with_the_cure(new_yard):
    yard = new_yard(max_file_mb=0.001)
    take(yard, {"a": "a", "dump.sql": "x" * 2000})
    sh(yard, "git add -A")
    with pytest.raises(Refused, match=r"(?s)dump\.sql.*\.gitignore.*max_file_mb"):
        yard.present()
    yard.edit({".gitignore": "dump.sql\n"})
    assert land(yard) == {"a", ".gitignore"}


def test_edits_land_where_git_is_set_not_to_look_for_them(inside, new_yard):
    inside.git("config", "core.ignoreStat", "true")
    yard = new_yard()
    take(yard, {"README.md": "edited", "a": "a"})
    assert land(yard) == {"README.md", "a"}
