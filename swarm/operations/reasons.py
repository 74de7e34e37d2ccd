"""Why a task is not finished, and what to type next. Worked out on each look, so it cannot go stale."""

from swarm.state import claims, requests
from swarm.state.fold import State
from swarm.state.records import USER, Task
from swarm.state.schedule import rival
from swarm.text import listing, one_line

Why = tuple[str | None, str | None]
START = "swarm start"


class Reasons:
    def __init__(self, state: State, *, running: bool) -> None:
        self._state = state
        self._working = running and state.run.command == "start"
        self._merging = running and state.run.merging
        self._active = [task for task in claims.keeping_files(state) if task.files]
        self._plans = {request.task: request for request in requests.pending(state, requests.PLAN)}
        self._dead_ends = self._find_dead_ends()

    def of(self, task: Task) -> Why:
        if task.state == "failed":
            return task.reason, f'swarm task retry {task.number} --note "…"'
        if task.state == "submitted":
            if self._merging:
                return task.reason or "in the merge queue", None
            return task.reason or "waits to be merged", f"swarm merge {task.number}"
        if task.state in ("pending", "in_progress") and (plan := self._plans.get(task.id)):
            return f"its plan {plan.id} waits for the {plan.to}", "swarm requests" if plan.to == USER else None
        if task.state == "in_progress":
            return (None, None) if self._working else ("paused: the run was killed; its work is kept", START)
        return self._pending(task) if task.state == "pending" else (task.reason, None)

    def _pending(self, task: Task) -> Why:
        tasks, start = self._state.tasks, None if self._working else START
        if end := self._dead_ends.get(task.id):
            between = [name for name in task.after if self._dead_ends.get(name) is end]
            via = "" if end.id in task.after else f"{between[0]}, which waits for "
            fate = "failed" if end.state == "failed" else "was cancelled"
            return f"waits for {via}{end.id}, which {fate}", f"swarm task retry {end.number}"
        if earlier := [name for name in task.after if tasks[name].state != "completed"]:
            return f"waits for {listing(earlier, 5)}", start
        if not task.claim and task.files and (other := rival(task, self._active)):
            return f"waits for {other.id}, which changes the same files", start
        if task.held:
            return task.reason, START
        if self._working:
            return task.reason or "waits for a teammate", None
        halt = self._state.run.halt
        return task.reason or (f"not begun: {one_line(halt.partition(chr(10))[0])}" if halt else "not begun"), START

    def _find_dead_ends(self) -> dict[str, Task]:
        """For each task that can never begin as things stand, the failed or cancelled task behind that."""
        ends = {task.id: task for task in self._state.having("failed", "cancelled")}
        dependants: dict[str, list[str]] = {}
        for task in self._state.having("pending") if ends else ():
            for earlier in task.after:
                dependants.setdefault(earlier, []).append(task.id)
        todo = list(ends)
        for name in todo:  # grows as it goes
            for dependant in dependants.get(name, ()):
                if dependant not in ends:
                    ends[dependant] = ends[name]
                    todo.append(dependant)
        return ends
