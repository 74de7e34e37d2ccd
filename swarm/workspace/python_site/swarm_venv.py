"""Run by the user's Python, in a worktree: makes a `.venv` that sees the user's packages and takes new ones itself."""

import os
import site
import sys
import venv
from pathlib import Path


def main() -> None:
    draft = Path(".venv-draft")  # a half-made one must not pass for whole
    venv.create(draft, clear=True, symlinks=True)
    theirs = [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]
    lines = [f"import site; site.addsitedir({folder!r})\n" for folder in theirs]
    packages = draft / f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    (packages / "zz-users-packages.pth").write_text("".join(lines))  # read last, so that an install here wins
    for program, module in (("pip", "pip"), ("pip3", "pip"), ("pytest", "pytest")):
        (draft / "bin" / program).write_text(f'#!/bin/sh\nexec "$(dirname "$0")/python" -m {module} "$@"\n')
        (draft / "bin" / program).chmod(0o755)
    os.rename(draft, ".venv")


if __name__ == "__main__":
    main()
