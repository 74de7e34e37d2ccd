"""Reverts a landed task by a new commit, which must pass the check like any other."""

import uuid

from filelock import FileLock

from swarm.config import Settings
from swarm.errors import SwarmError, Unfinished
from swarm.landing import detect, lander, ratchet
from swarm.landing.checker import Checker, Command
from swarm.landing.outcome import Outcome
from swarm.operations import preflight
from swarm.project import Project
from swarm.state.board import Board
from swarm.state.records import Task
from swarm.stopping import Stop
from swarm.text import listing, one_line
from swarm.workspace.repo import Repo
from swarm.workspace.target import Target, uncommitted

TRIES = 5  # a run may be landing other work meanwhile


def undo(repo: Repo, board: Board, settings: Settings, name: str) -> str:
    """Gives the revert's commit."""
    project = Project(repo, board, settings, confined=preflight.confinement(settings)[0])
    board.task(name)
    with FileLock(board.folder / "undo.lock"):
        lander.recover(project)
        task = board.task(name)
        if task.state != "completed" or not task.commit or not task.target:
            raise SwarmError(
                f"{task.id} has not landed, so there is nothing to undo.", "`swarm task cancel` drops a task."
            )
        checker = Checker(project, f"undo-{uuid.uuid4().hex[:8]}", for_queue=True)
        for _ in range(TRIES):
            if commit := _try(project, checker, task):
                return commit
    raise Unfinished(f"{task.target} kept moving, so {task.id} was not undone.", "Try again when it is quieter.")


def _try(project: Project, checker: Checker, task: Task) -> str | None:
    assert task.commit and task.target
    repo, target, stop = project.repo, Target(project.repo, task.target), Stop()
    if not target.tip or not repo.resolve(task.commit) or not repo.is_ancestor(task.commit, target.tip):
        raise Unfinished(f"The merge of {task.id} is no longer on {task.target}.", "Revert it by hand, if it is there.")
    opposite = repo.commit(repo.tree(f"{task.commit}^1"), [task.commit], "The opposite")
    merged = repo.merge(target.tip, opposite)
    if merged.conflicts:
        raise Unfinished(
            f"Undoing {task.id} conflicts with later changes to {listing(merged.conflicts)}. Nothing was changed.",
            f"Undo the later tasks first, or resolve it by hand: `git revert -m 1 {task.commit[:12]}`.",
        )
    message = f"Undo {task.id}: {one_line(task.title)}\n\nThis reverts commit {task.commit}.\n\nSwarm-Undo: {task.id}"
    commit = repo.commit_to_land(merged.tree, [target.tip], f"{message}\nSwarm-Board: {project.board.id}", stop)
    dirty = target.in_the_way(repo.changes(target.tip, commit))
    if not (obstacle := uncommitted(dirty) if dirty else target.obstacle()):
        _require_check(project, checker, task, target.tip, commit)
        # Its work, put back on top of the revert, is where a retry would begin.
        again = repo.commit(repo.tree(target.tip), [commit], f"The work of {task.id}")
        fields = {
            "state": "cancelled",
            "reason": f"undone by {commit[:8]}",
            "commit": None,
            "base": commit,
            "head": again,
        }
        obstacle = lander.land(project, task.target, target.tip, commit, [(task, fields)])
        if obstacle is None:
            _keep_on_branch(repo, task, again)
            return commit
    if obstacle.brief and repo.tip(task.target) != target.tip:
        return None
    raise Unfinished(f"{task.id} was not undone: {obstacle.reason}.")


def _require_check(project: Project, checker: Checker, task: Task, tip: str, commit: str) -> None:
    repo = project.repo
    text = project.settings.check or project.board.run.check or detect.check_command(repo, tip)
    if text is None:
        return
    command, worktree = Command(text), project.pool.worktree("spare")

    def outcomes(of: str, times: int = 1) -> list[Outcome]:
        while len(checker.runs(repo.tree(of), command)) < times:
            worktree.unlock()
            checker.check_commit(worktree, of, repo.tree(of), [command], Stop())
        return checker.runs(repo.tree(of), command)

    baseline = ratchet.best(outcomes(tip))
    if baseline.tests:  # the tests that the task added may go, and those that it mended may fail again
        before, after = (ratchet.best(outcomes(f"{task.commit}{parent}")).tests or {} for parent in ("^1", ""))
        theirs = {name for name, status in after.items() if before.get(name) != status}
        tests = {name: before.get(name) if name in theirs else status for name, status in baseline.tests.items()}
        baseline = baseline._replace(tests={name: status for name, status in tests.items() if status})
    for times in range(1, ratchet.RUNS_BEFORE_BLAME + 1):
        runs = outcomes(commit, times)
        verdict = ratchet.judge(baseline, runs, may_drop=not baseline.tests)
        if verdict.ok:
            return
    raise Unfinished(
        f"Without {task.id}, {command} fails: {verdict.problem}. Nothing was changed.\n\n{verdict.output}",
        "Undo the tasks that build on it first.",
    )


def _keep_on_branch(repo: Repo, task: Task, head: str) -> None:
    if task.branch and repo.checkout_of(task.branch) in ((task.head, None), (None, None)):
        repo.set_branch(task.branch, head, why="swarm: undo")
