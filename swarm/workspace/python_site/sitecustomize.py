"""Loaded by every Python that swarm starts in a worktree, so it must run on any Python 3.

An editable install points at the user's checkout, and tests would silently import that. This points it at the
worktree, so a module that a task deleted is really gone.
"""

import os
import sys


def _redirect(checkout: str, worktree: str) -> None:
    def moved(path: str) -> str:
        real = os.path.realpath(path) + os.sep
        installed = "site-packages" in real or real.startswith(os.path.realpath(sys.base_prefix) + os.sep + "lib")
        if not os.path.isabs(path) or installed or not real.startswith(checkout + os.sep):
            return path
        return os.path.normpath(worktree + real[len(checkout) :])

    sys.path[:] = [moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):  # the finder that setuptools installs
            module.MAPPING.update({package: moved(path) for package, path in module.MAPPING.items()})


def _load_the_one_that_this_hides() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours


if __name__ == "sitecustomize":
    if "SWARM_CHECKOUT" in os.environ and "SWARM_WORKTREE" in os.environ:
        _redirect(os.environ["SWARM_CHECKOUT"], os.environ["SWARM_WORKTREE"])
    _load_the_one_that_this_hides()
