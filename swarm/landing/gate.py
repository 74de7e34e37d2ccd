"""The gate that work passes before it is submitted: commit it, then check it in its own worktree."""

import re
from collections.abc import Callable
from pathlib import Path

from swarm.errors import SwarmError
from swarm.landing import branches, protection, ratchet
from swarm.landing.checker import Checker, Command
from swarm.landing.outcome import Outcome
from swarm.project import Project
from swarm.state import claims
from swarm.state.claims import Claim, Ending
from swarm.state.records import Task
from swarm.stopping import Stop
from swarm.text import listing, one_line, printable, redacted
from swarm.workspace import hooks, readiness
from swarm.workspace.shell import Shell
from swarm.workspace.worktree import Snapshot

MARKER = re.compile(r"^(?:<{7}|>{7}|\|{7}) .*|^={7}\r?$", re.MULTILINE)
OUR_MARKER = "^(<{7}|>{7}) [0-9a-f]{40}"  # finds them in a file that was renamed, too


class Refused(SwarmError):
    """The work is not good enough yet. The message is the evidence, written for whoever must mend it."""


class NoChange(Refused):
    pass


class Gate:
    def __init__(self, project: Project, claim: Claim, shell: Shell, stop: Stop) -> None:
        self._project, self._claim, self._shell, self._stop = project, claim, shell, stop
        self._repo, self._worktree = project.repo, shell.worktree
        self._checker = Checker(project, project.board.run.id, for_queue=False)
        self._folder = project.folder(claim.task)

    def present(self, summary: str, subject: str | None = None) -> Ending:
        """Gives the ending that the work has earned, or raises `Refused`."""
        try:
            return self._present(summary, subject)
        except Refused as refusal:
            why = one_line(refusal.cause.partition("\n\n")[0].removeprefix("Not accepted, since "))
            self._project.board.note("refused", task=self._claim.task, why=why)
            raise

    def present_findings(self, summary: str) -> Ending:
        """For a read-only task, which has nothing to land."""
        task = self._project.board.task(self._claim.task)
        if task.accept:
            if failed := readiness.prepare(self._shell, self._log("setup"), self._stop):
                raise Refused(f"The set-up command fails:\n{failed.account()}")
            self._accept_as_it_is(task)
        return Ending("complete", summary)

    def _present(self, summary: str, subject: str | None) -> Ending:
        task, run = self._project.board.task(self._claim.task), self._project.board.run
        assert task.base and task.branch
        snapshot = self._snapshot(task)
        if snapshot.tree == self._repo.tree(task.base):
            return self._unchanged(task, summary)
        if failed := readiness.prepare(self._shell, self._log("setup"), self._stop, keep_lockfiles=True):
            raise Refused(f"The set-up command fails with your changes:\n{failed.account()}")
        if self._worktree.staged() != snapshot.tree:  # set-up brought a lockfile up to date
            snapshot = self._snapshot(task)
        head = self._commit(task, snapshot.tree, _message(task, summary, subject))
        with self._worktree.borrowed(head):
            if check := self._project.settings.quick_check or run.check:
                self._require(task, Command(check), head)
            if task.accept:
                self._require(task, Command(task.accept, task.id), head)
        return Ending("submit", summary)

    def _unchanged(self, task: Task, summary: str) -> Ending:
        if not task.accept:
            raise NoChange(
                "Nothing has changed in the worktree (ignored files do not count), so nothing can be submitted."
            )
        try:
            self._accept_as_it_is(task)
        except Refused as refusal:
            raise NoChange(f"Nothing has changed in the worktree. {refusal}") from None
        return Ending("complete", summary)

    def _accept_as_it_is(self, task: Task) -> None:
        assert task.accept
        head = branches.save(self._project, self._worktree, task)
        with self._worktree.borrowed(head):
            self._require(task, Command(task.accept, task.id), head)

    def _snapshot(self, task: Task) -> Snapshot:
        """The worktree as a tree, if that is fit to land."""
        assert task.base
        snapshot, settings = self._worktree.snapshot(), self._project.settings
        if snapshot.huge:
            raise Refused(
                f"These new files are over {settings.max_file_mb:g} MB: {listing(snapshot.huge)}.",
                "Delete them, or add them to .gitignore. If they must land, the user can raise `max_file_mb`.",
            )
        if snapshot.nested:
            raise Refused(f"These folders are git repositories: {listing(snapshot.nested)}.", "Remove or ignore them.")
        if snapshot.in_submodules:
            raise Refused(
                f"These edits are inside a submodule, so they cannot land: {listing(snapshot.in_submodules)}.",
                "Undo them. If the task cannot be done without them, release it and say so.",
            )
        changes = self._repo.changes(task.base, snapshot.tree)
        if extras := [path for path, kind in changes.items() if kind == "A" and self._worktree.is_extra(path)]:
            raise Refused(f"These came from set-up or the user: {listing(extras)}.", "Take them out of git's index.")
        if forbidden := protection.forbidden(self._repo, settings, changes, task.may_change):
            raise Refused(
                f"These files are protected: {listing(forbidden)}.",
                f"Put them back as they are in {task.base[:12]} (`git show {task.base[:12]}:PATH`). If the task cannot "
                "be done without them, release it and say so: only the user can allow that, with --may-change.",
            )
        suspects = {*task.marked, *self._repo.holding(snapshot.tree, OUR_MARKER)} if task.marked else set()
        if marked := [path for path in changes if path in suspects and self._has_markers(task, snapshot, path)]:
            raise Refused(f"Conflict markers are still in {listing(marked)}.", "Resolve them, keeping both intents.")
        return snapshot

    def _has_markers(self, task: Task, snapshot: Snapshot, path: str) -> bool:
        """More than the target's version has: a file may hold such lines by right, as a heading's underline."""
        assert task.base
        new, old = (MARKER.findall(self._repo.read(tree, path) or "") for tree in (snapshot.tree, task.base))
        labelled = [sum(not line.startswith("=") for line in found) for found in (new, old)]
        is_prose = path.endswith((".md", ".rst", ".adoc"))
        return labelled[0] > labelled[1] or (len(new) > len(old) and not is_prose)

    def _commit(self, task: Task, tree: str, message: str) -> str:
        """One commit on the task's base. Work in progress is squashed into it, so no unchecked step ever lands."""
        assert task.base and task.branch
        for last_try in (False, True):
            objection, final = hooks.run(self._shell, task.base, message, self._log("hook"), self._stop)
            offered, tree = tree, (self._snapshot(task).tree if hooks.installed(self._repo) else tree)
            if objection and (last_try or tree == offered):
                raise Refused(f"The repository's commit hook objects:\n{objection.account()}")
            if tree == offered:
                break
        head = self._repo.commit_to_land(tree, [task.base], final, self._stop)
        self._repo.set_branch(task.branch, head, why="swarm: complete")
        claims.record(self._project.board, self._claim, "saved", head=head)
        return head

    def _require(self, task: Task, command: Command, head: str) -> None:
        runs: list[Outcome] = []
        while True:
            runs.append(self._checker.execute(self._shell, command, self._log("check"), self._stop))
            baseline = None if command.task else self._baseline(task, command, head, runs[-1])
            verdict = ratchet.judge(baseline, runs, may_drop=task.may_drop_tests)
            with self._project.board.read() as state:
                if ratchet.is_final(verdict, len(runs), state.totals.flaky):
                    break
        self._checker.report_flaky(list(verdict.flaky))
        if not verdict.ok:
            raise Refused(f"Not accepted, since {command} fails: {verdict.problem}.\n\n{verdict.output}")

    def _baseline(self, task: Task, command: Command, head: str, result: Outcome) -> Outcome | None:
        """The same command on the task's base. It is run only if nobody has, and there are tests to compare."""
        assert task.base
        tree = self._repo.tree(task.base)
        if result.tests is not None and not self._checker.runs(tree, command):
            self._worktree.reset(task.base)
            self._checker.remember(
                tree, command, self._checker.execute(self._shell, command, self._log("base"), self._stop)
            )
            self._worktree.reset(head)
        runs = self._checker.runs(tree, command)
        return ratchet.best(runs) if runs else None

    def _log(self, label: str) -> Callable[[], Path]:
        return lambda: self._folder.new_output(label)


def _message(task: Task, summary: str, subject: str | None) -> str:
    # Only a landing may carry our trailers.
    text = f"{one_line(subject or task.title)}\n\n{printable(summary).strip()}".strip()
    return re.sub(r"(?im)^(?=\s*swarm-\w+\s*:)", "> ", redacted(text))
