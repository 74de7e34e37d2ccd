"""What a command finds in its worktree: a slot, ports and the right Python packages."""

import os
import subprocess
import sys

import pytest

from tests.support.chores import land, sh, take


def test_each_worktree_has_a_slot_and_ten_ports_of_its_own(inside, new_yard):
    yard, seen = new_yard(), []
    yard.take()
    for kind, number in (("work", 2), ("work", 3), ("work", 256), ("check", 1), ("lead", 1)):
        yard.worktree = yard.project.pool.worktree(kind, number)
        yard.worktree.check_out(inside.git("rev-parse", "HEAD"))
        seen.append([int(word) for word in sh(yard, "echo $SWARM_SLOT $SWARM_PORT").split()])
    ports = {first + n for _, first in seen for n in range(10)}
    assert len({slot for slot, _ in seen}) == 5 and len(ports) == 50 and 1024 < min(ports) < max(ports) < 32768


@pytest.fixture
def installed(inside):
    """The user's environment, with their checkout installed in it as editable. Gives its site-packages."""
    files = {"pyproject.toml": "", "lib/pkg/__init__.py": "", "lib/pkg/old.py": ""}
    inside.commit(files | {".gitignore": ".venv\n_version.py\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", inside.repo / ".venv"], check=True)
    (packages,) = inside.repo.glob(".venv/lib/*/site-packages")
    (packages / "pkg.pth").write_bytes(os.fsencode(inside.repo / "lib"))
    return packages


def test_an_editable_install_leads_to_the_worktree_with_its_generated_files(inside, installed, new_yard):
    inside.write({"lib/pkg/_version.py": ""})
    yard = new_yard()
    take(yard, {"lib/pkg/old.py": None})
    assert sh(yard, "python -c 'import pkg._version as v; print(v.__file__)'").startswith(str(yard.worktree.path))
    assert "No module named 'pkg.old'" in sh(yard, "! python -c 'import pkg.old'")


def test_generated_files_are_found_for_packages_at_any_depth(inside, installed, new_yard):
    packages = ("src/namespace/pkg", "libs/one/src/one")
    inside.commit({f"{package}/__init__.py": "" for package in packages})
    inside.write({f"{package}/_version.py": "" for package in packages})
    yard = new_yard()
    take(yard)
    assert all((yard.worktree.path / package / "_version.py").exists() for package in packages)


def test_a_dependency_that_is_cloned_into_the_checkout_is_still_found(inside, installed, new_yard):
    inside.git("init", "-q", "deps/tool")
    inside.write({"deps/tool/src/tool.py": ""})
    (installed / "tool.pth").write_bytes(os.fsencode(inside.repo / "deps/tool/src"))
    yard = new_yard()
    take(yard)
    sh(yard, "python -c 'import tool'")


def test_from_a_linked_worktree_an_install_of_the_main_one_leads_here_too(inside, installed, new_yard, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(inside.repo / ".venv"))
    inside.git("worktree", "add", "-qb", "other", "../linked")
    inside.repo = inside.root / "linked"
    yard = new_yard(target="other")
    take(yard)
    assert sh(yard, "python -c 'import pkg; print(pkg.__file__)'").startswith(str(yard.worktree.path))


def test_a_module_named_like_a_standard_one_does_not_hide_it(inside, new_yard):
    inside.commit({"pyproject.toml": "", "src/types.py": "OURS = 1\n"})
    yard = new_yard()
    take(yard)
    assert sh(yard, "python -c 'import functools, src.types; print(src.types.OURS)'") == "1"


def test_pip_in_set_up_installs_into_the_worktree_even_without_a_sandbox(inside, installed, new_yard):
    (installed / "pip.py").write_text("import site; open(site.getsitepackages()[0] + '/added.py', 'w')")
    before = sorted((inside.repo / ".venv").rglob("*"))
    yard = new_yard("python -c 'import added, pkg.new'", setup="pip install -e .", allow_red=True)
    take(yard, {"lib/pkg/new.py": ""})
    assert land(yard) == {"lib/pkg/new.py"} and sorted((inside.repo / ".venv").rglob("*")) == before
