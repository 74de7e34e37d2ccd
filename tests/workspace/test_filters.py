"""Git's content filters, LFS among them."""

import shutil

import pytest

from swarm.errors import SwarmError
from tests.support.chores import land, sh, take
from tests.support.needs import needs_sandbox


def test_a_filter_works_and_a_failing_one_is_loud(inside, new_yard):
    inside.git("config", "filter.shout.clean", "grep -v fail | tr a-z A-Z | grep .")
    inside.commit({".gitattributes": "*.txt filter=shout\n"})
    yard = new_yard()
    take(yard, {"a.txt": "fail\n"})
    with pytest.raises(SwarmError, match="filter"):
        yard.present()
    yard.edit({"a.txt": "quiet\n"})
    assert land(yard) == {"a.txt"} and inside.git("show", "HEAD:a.txt") == "QUIET"


@needs_sandbox
@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_lfs_files_are_whole_in_the_sandbox_and_large_ones_land_as_pointers(inside, new_yard):
    inside.git("lfs", "install")
    inside.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "whole"})
    config = inside.read(".git/config")
    yard = new_yard("grep -q whole old.bin", sandbox="on", max_file_mb=0.001)
    take(yard, {"new.bin": "x" * 2000})
    assert sh(yard, "touch old.bin; git diff; git status -s") == "?? new.bin"
    assert land(yard) == {"new.bin"} and inside.read("new.bin") == "x" * 2000
    assert "git-lfs" in inside.git("show", "HEAD:new.bin")
    assert inside.read(".git/config") == config and not inside.git("status", "-s")
