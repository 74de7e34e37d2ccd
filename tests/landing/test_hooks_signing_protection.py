"""The repository's own rules: commit hooks, signing and protected files."""

import subprocess
import sys

import pytest

from swarm.landing.fitness import Refused
from swarm.operations import preflight
from swarm.workspace import repo as repo_module
from swarm.workspace.repo import Repo, SigningError
from tests.support.model import done, write
from tests.support.needs import needs_sandbox
from tests.support.world import executable

NO_XXX = "if git diff --cached | grep -q '^+XXX'; then echo no-XXX-allowed; exit 1; fi"
PRE_COMMIT = """\
repos:
  - repo: local
    hooks:
      - {id: tidy, name: tidy, language: system, files: txt$, entry: "sed -i 's/ *$//'"}
  - {repo: "%s", rev: "%s", hooks: [{id: no-xxx}]}
"""


def hook(world, name, text):
    executable(world.repo / ".git/hooks" / name, text)


@needs_sandbox
def test_a_hook_is_confined_and_may_still_use_git(world, new_yard):
    uses_git = "git write-tree && git stash create && git diff --cached --name-only trunk | grep a.txt"
    hook(world, "pre-commit", f"touch '{world.repo}/escaped'; git tag stray; {uses_git} || exit 1\n{NO_XXX}")
    yard = new_yard(sandbox="on")
    yard.take({"a.txt": "XXX\n"})
    with pytest.raises(Refused, match="no-XXX-allowed"):
        yard.present()
    yard.edit({"a.txt": "fine\n"})
    yard.present()
    assert not world.has("escaped") and not world.git("tag")


@needs_sandbox
def test_pre_commit_may_rewrite_files_and_may_object(world, new_yard):
    """One hook comes from a repository that the user's own store has yet to fetch."""
    tools = world.home / "tools"
    world.git("init", "-q", str(tools))
    (tools / ".pre-commit-hooks.yaml").write_text("- {id: no-xxx, name: no-XXX-allowed, language: pygrep, entry: XXX}")
    world.git("add", "-A", cwd=tools)
    world.git("commit", "-qm", "Add a hook", cwd=tools)
    world.commit({".pre-commit-config.yaml": PRE_COMMIT % (tools, world.git("rev-parse", "HEAD", cwd=tools))})
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=world.repo, check=True, capture_output=True)
    yard = new_yard(sandbox="on")
    yard.take({"a.txt": "XXX\n"})
    with pytest.raises(Refused, match=r"no-XXX-allowed\.+Failed"):
        yard.present()
    yard.edit({"a.txt": "untidy   \n"})
    yard.present()
    yard.settle()
    assert world.read("a.txt") == "untidy\n"


@needs_sandbox
def test_hooks_laid_out_as_husky_does_are_run(world, new_yard):
    """Its folder `.husky/_` is ignored, so no worktree has it."""
    world.commit({".husky/pre-commit": NO_XXX})
    world.write({".husky/_/.gitignore": "*"})
    executable(world.repo / ".husky/_/pre-commit", 'exec sh -e "$(dirname "$0")/../pre-commit"')
    world.git("config", "core.hooksPath", ".husky/_")
    yard = new_yard(sandbox="on")
    yard.take({"a.txt": "XXX\n", ".husky/pre-commit": "true"}, may_change=[".husky"])
    with pytest.raises(Refused, match="no-XXX-allowed"):
        yard.present()


def test_a_hook_that_always_rewrites_is_tried_only_once_more(world, new_yard):
    hook(world, "pre-commit", f"echo >> a.txt; echo >> '{world.root}/runs'; exit 1")
    yard = new_yard()
    yard.take({"a.txt": "a\n"})
    with pytest.raises(Refused, match="hook objects"):
        yard.present()
    assert (world.root / "runs").read_text() == "\n\n"


def test_a_hook_cannot_slip_in_a_protected_file(world, new_yard):
    hook(world, "pre-commit", "echo > .envrc; git add .envrc")
    yard = new_yard()
    yard.take({"a.txt": "a\n"})
    with pytest.raises(Refused, match=r"protected: \.envrc"):
        yard.present()


def test_the_message_hook_may_object_and_add_and_no_other_hook_runs(world, new_yard):
    hook(world, "commit-msg", 'grep -q ^feat: "$1" || { echo say-feat; exit 1; }; printf "\\nChange-Id: 7\\n" >> "$1"')
    others = ("post-checkout", "post-commit", "post-merge", "pre-merge-commit", "reference-transaction")
    for name in (*others, "post-index-change", "pre-auto-gc"):
        hook(world, name, f"touch '{world.root}/ran-{name}'")
    yard = new_yard()
    name = yard.take({"a.txt": "a\n"})
    with pytest.raises(Refused, match="say-feat"):
        yard.present()
    yard.present(subject="feat: add a")
    yard.settle()
    assert world.landed() == [name] and world.git("log", "-1", "--format=%B", "trunk^2").endswith("Change-Id: 7")
    assert not list(world.root.glob("ran-*"))


def sign_with_ssh(world):
    key = world.home / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (world.home / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    settings = {"gpg.format": "ssh", "user.signingKey": key, "gpg.ssh.allowedSignersFile": world.home / "signers"}
    for name, value in (settings | {"commit.gpgSign": "true"}).items():
        world.git("config", name, str(value))


def test_all_that_lands_is_signed_even_after_a_conflict(world, new_yard):
    begin = world.git("rev-parse", "HEAD")
    sign_with_ssh(world)
    yard = new_yard()
    for text in ("a\n", "b\n"):
        yard.take({"list.txt": text})
        yard.present()
    yard.settle()
    yard.take_next({"list.txt": "a\nb\n"})
    yard.present()
    yard.settle()
    assert world.git("log", "--format=%G?", f"{begin}..trunk").split() == ["G"] * 4


@pytest.mark.parametrize(("signer", "said"), [("echo locked >&2; exit 1", "locked"), ("sleep 600", "no answer")])
def test_a_signer_that_fails_or_hangs_is_reported_at_each_step(inside, new_yard, monkeypatch, signer, said):
    sign_with_ssh(inside)
    executable(inside.home / "signer", 'exec ssh-keygen "$@"')
    inside.git("config", "gpg.ssh.program", str(inside.home / "signer"))
    yard = new_yard()
    yard.take({"a.txt": "a\n"})
    yard.present()
    yard.take({"b.txt": "b\n"})
    executable(inside.home / "signer", signer)
    if "sleep" in signer:
        monkeypatch.setattr(repo_module, "SIGNING_SECONDS", 0.3)
    for step in (lambda: preflight.require_signer(Repo.find(inside.repo)), yard.present, yard.settle):
        with pytest.raises(SigningError, match=f"signing failed.*{said}"):
            step()
    assert not inside.landed() and not inside.processes("sleep")


def test_a_signer_that_fails_in_mid_run_halts_it_and_the_work_is_kept(world):
    sign_with_ssh(world)
    key, aside = world.home / "key", world.home / "aside"

    def play(call):
        if call.number == 0:
            key.rename(aside)
        return done() if call.turn else write("a.txt")

    name = world.add("a", play)
    output = world.start(code=2)
    assert "signing failed" in output and not world.landed()
    aside.rename(key)
    world.start()
    assert world.landed() == [name] and world.git("log", "-2", "--format=%G?").split() == ["G", "G"]


def test_protected_files_are_not_added_changed_removed_or_renamed(world, new_yard):
    world.commit({".github/workflows/ci.yml": "ci\n", "tools/hooks/pre-push": "", "scripts/lint": "", "own.toml": ""})
    (world.repo / "tools/hooks/post-merge").symlink_to("../../scripts/lint")
    (world.repo / "swarm.toml").symlink_to("own.toml")
    world.git("config", "core.hooksPath", "tools/hooks")
    yard = new_yard()
    edits = {".github/workflows/ci.yml": None, "tools/hooks/pre-push": "x", "tools/hooks/post-checkout": "x"}
    edits |= {"scripts/lint": "x", "own.toml": "x", "app/.envrc": "x", ".MCP.json": "x"}
    yard.take(edits | {"moved.yml": "ci\n"})
    with pytest.raises(Refused, match="--may-change") as refusal:
        yard.present()
    assert refusal.value.cause == f"These files are protected: {', '.join(sorted(edits))}."


def test_may_change_allows_what_it_names_and_a_users_list_replaces_the_default(world, new_yard):
    yard = new_yard(protected=["db/*.sql"])
    name = yard.take({"db/1.sql": "", "db/2.sql": "", ".envrc": ""}, may_change=["db/1.*"])
    with pytest.raises(Refused, match=r"protected: db/2\.sql\."):
        yard.present()
    yard.edit({"db/2.sql": None})
    yard.present()
    yard.settle()
    assert world.landed() == [name]
