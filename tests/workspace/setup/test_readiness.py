"""Set-up, copied files, and what may never land."""

import os
import shutil
import subprocess
import sys

import pytest

from swarm.errors import SwarmError
from swarm.landing.fitness import Refused
from swarm.team import handover
from swarm.workspace.setup import installers, readiness
from swarm.workspace.worktree import Worktree
from tests.support.needs import needs_sandbox
from tests.support.world import executable


def prepare(yard):
    return readiness.prepare(yard.shell(), lambda: yard.world.root / f"{next(yard.world.numbers)}.log", yard.stop)


def take(yard, files=None):
    yard.take()
    assert prepare(yard) is None
    yard.edit(files or {})


def sh(yard, command):
    ran = yard.shell().run(command, yard.world.root / f"{next(yard.world.numbers)}.log", 60, yard.stop)
    assert ran.ok, ran.account()
    return ran.output().strip()


def land(yard):
    """The paths that the task's landing changed."""
    yard.present()
    yard.settle()
    assert yard.task(yard.claim.task).state == "completed", yard.mail(yard.claim.task)
    return set(yard.world.git("diff", "--name-only", "HEAD^", "HEAD").splitlines())


def installer(world, name, script):
    """Stands in for a package manager, and gives the worktrees in which it has run."""
    program, log = world.root / "bin" / name, world.root / "installs"
    executable(program, f'echo "${{PWD##*swarm-}}" >> "{log}"\n{script}')
    os.environ["PATH"] = f"{program.parent}:{os.environ['PATH']}"
    return lambda: log.read_text().split()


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


def test_edits_land_where_git_is_set_not_to_look_for_them(inside, new_yard):
    inside.git("config", "core.ignoreStat", "true")
    yard = new_yard()
    take(yard, {"README.md": "edited", "a": "a"})
    assert land(yard) == {"README.md", "a"}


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
