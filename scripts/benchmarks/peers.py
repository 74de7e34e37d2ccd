"""The peers, each in an environment of its own, and a way to have any contender do one thing at a time."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.support.world import ROOT, cleared_environment

VERSIONS = {"clawteam": "0.2.0", "bernstein": "3.23.0"}
Pythons = dict[str, Path]


def install(folder: Path, python: str | None) -> Pythons:
    for name, version in VERSIONS.items():
        if not (folder / name / "bin" / name).exists():
            python = python or next(filter(None, (shutil.which(f"python3.{n}") for n in (12, 13, 14))), None)
            if python is None:
                sys.exit("Bernstein needs Python 3.12 or later. Name one with --python, or pass --no-peers.")
            print(f"Installing {name} {version} into {folder / name}", file=sys.stderr)
            subprocess.run([python, "-m", "venv", "--clear", folder / name], check=True)
            subprocess.run([folder / name / "bin/pip", "install", "--quiet", f"{name}=={version}"], check=True)
    return {name: folder / name / "bin/python" for name in VERSIONS}


class Contender:
    """A class of contenders.py in a process of its own, so that no import is ever timed."""

    def __init__(self, name: str, python: Path | str, home: Path) -> None:
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n")
        variables = cleared_environment(home, os.environ["ANTHROPIC_BASE_URL"])
        self._process = subprocess.Popen(
            [python, Path(__file__).with_name("contenders.py"), name],
            cwd=home,
            env=variables | {"CLAWTEAM_DATA_DIR": str(home / "data"), "PYTHONPATH": str(ROOT)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def do(self, action: str, *arguments: object) -> dict[str, float]:
        """The milliseconds that it took: `wall` and `cpu`."""
        print(json.dumps([action, *arguments]), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline() or sys.exit(f"A contender failed at `{action}`."))

    def close(self) -> None:
        self._process.communicate()


@contextlib.contextmanager
def field(scratch: Path, pythons: Pythons, *ours: str) -> Iterator[dict[str, Contender]]:
    with contextlib.ExitStack() as stack:
        everyone = {**dict.fromkeys(ours, sys.executable), **pythons}
        yield {
            name: stack.enter_context(contextlib.closing(Contender(name, python, scratch / name)))
            for name, python in everyone.items()
        }
