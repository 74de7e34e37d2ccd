"""Run by the user's Python, in a worktree: makes a `.venv` that sees the user's packages and takes new ones itself."""

import site
import sys
import venv
from pathlib import Path


def main() -> None:
    programs = Path(".venv/bin")
    packages = Path(f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages")
    for folder in (programs, packages):
        folder.mkdir(parents=True, exist_ok=True)
    theirs = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in theirs]
    (packages / "zz-users-packages.pth").write_text("".join(lines))  # read last, so that an install here wins
    for program, module in (("pip", "pip"), ("pip3", "pip"), ("pytest", "pytest")):
        (programs / program).write_text(f'#!/bin/sh\nexec "$(dirname "$0")/python" -m {module} "$@"\n')
        (programs / program).chmod(0o755)
    venv.create(".venv", symlinks=True)  # last, since its `python` is the sign that it is whole


if __name__ == "__main__":
    main()
