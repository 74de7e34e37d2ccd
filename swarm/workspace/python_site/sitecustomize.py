"""Loaded by every Python that swarm starts in a worktree, so it must run on any Python 3.

An editable install points at the user's checkout, and tests would silently import that. This points it at the
worktree, so a module that a task deleted is really gone.
"""

import atexit
import os
import sys
import time


def _is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(os.path.realpath(folder) + os.sep)


def _is_in_a_clone(path: str, checkout: str, worktree: str) -> bool:
    """A dependency that the user has cloned into the checkout, and that no worktree has."""
    while len(path) > len(checkout):
        if os.path.isdir(os.path.join(path, ".git")) and not os.path.exists(worktree + path[len(checkout) :]):
            return True
        path = os.path.dirname(path)
    return False


def _redirect(checkout: str, worktree: str) -> None:
    # An environment, or Python itself, may lie inside the checkout.
    prefixes = [prefix for prefix in (sys.prefix, sys.base_prefix) if os.path.realpath(prefix) != checkout]
    others = [worktree, *(prefix for prefix in prefixes if _is_within(os.path.realpath(prefix), checkout))]

    def moved(path: str) -> str:
        if not os.path.isabs(path) or "site-packages" in path:
            return path
        real = os.path.realpath(path)
        if not _is_within(real, checkout) or any(_is_within(real, other) for other in others):
            return path
        return path if _is_in_a_clone(real, checkout, worktree) else worktree + real[len(checkout) :]

    sys.path[:] = [moved(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__") and hasattr(module, "MAPPING"):  # the finder of setuptools
            module.MAPPING.update({package: moved(path) for package, path in module.MAPPING.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [moved(path) for path in paths]
        elif name == "editables.redirector":  # that of hatch and pdm
            places = getattr(module.RedirectingFinder, "_redirections", {})
            places.update({package: moved(path) for package, path in places.items()})


def _share_report(folder: str, start: str, began: float) -> None:
    """A `--junitxml` on pytest's command line overrules swarm's, so the ratchet gets a copy of that report."""
    words = [part for word in sys.argv for part in word.split("=", 1)]
    for at, word in enumerate(words[:-1]):
        if word in ("--junitxml", "--junit-xml") and "_pytest" in sys.modules:
            report = os.path.join(start, os.path.expandvars(words[at + 1]))
            if os.path.isfile(report) and os.path.getmtime(report) > began - 1:
                import shutil

                shutil.copyfile(report, os.path.join(folder, "own-" + str(os.getpid()) + ".xml"))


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
        own = os.environ["SWARM_CHECKOUT"]
        _redirect(own, os.environ["SWARM_WORKTREE"])  # first, as it may lie inside the main one
        if os.environ.get("SWARM_MAIN_CHECKOUT", own) != own:
            _redirect(os.environ["SWARM_MAIN_CHECKOUT"], os.environ["SWARM_WORKTREE"])
    if not os.environ.get("PYTEST_CURRENT_TEST"):  # a pytest that a test runs must not add to the check's report
        os.environ["SWARM_PYTHON_PID"] = str(os.getpid())
        if "SWARM_JUNIT" in os.environ:
            atexit.register(_share_report, os.path.dirname(os.environ["SWARM_JUNIT"]), os.getcwd(), time.time())
    _load_the_one_that_this_hides()
