"""Help, completion and docs/reference.md, against the real commands and settings."""

import re
import shlex
import subprocess

import pytest
import typer.main

from swarm import config
from swarm.api import Swarm
from swarm.cli.main import build
from swarm.operations import views
from tests.support.world import ROOT


def walk(command, name="swarm"):
    yield name, command
    for word, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from walk(child, f"{name} {word}")


def flags(command):
    options = [each for each in command.params if each.param_type_name == "option" and not each.hidden]
    return {flag for option in options for flag in (*option.opts, *option.secondary_opts)}


COMMANDS = dict(walk(typer.main.get_command(build())))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example_of_its_command_with_real_flags(name, capsys):
    COMMANDS["swarm"].main([*name.split()[1:], "--help"], "swarm", standalone_mode=False)
    examples = re.findall(rf"\b{name}\b.*", capsys.readouterr().out.partition("Example:")[2])
    assert examples, f'Give `{name}` an `epilog=example("{name} …")`.'
    if not hasattr(COMMANDS[name], "commands"):
        used = {word for line in examples for word in shlex.split(line.partition("|")[0]) if word.startswith("--")}
        assert used <= flags(COMMANDS[name])


def test_bash_completes_commands_flags_and_task_ids(inside):
    Swarm(inside.repo).add_task("A task")
    script = """
        eval "$(swarm --show-completion)"
        tab() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _swarm_completion swarm; echo "${COMPREPLY[@]}"; }
        tab swarm task ca; tab swarm status --w; tab swarm undo T; cd ..; tab swarm undo T; tab swarm -C "$1" logs T
    """
    (inside.root / "link").symlink_to(inside.repo)
    command = ["bash", "-c", script, "bash", "link"]
    ran = subprocess.run(command, cwd=inside.repo, env=inside.env, capture_output=True, text=True)
    assert (ran.stdout.splitlines(), ran.stderr) == (["cancel", "--watch", "TASK-001", "", "TASK-001"], "")
