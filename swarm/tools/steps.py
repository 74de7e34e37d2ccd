"""`run_steps`: several tool calls for the price of one model call."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from swarm.agent.types import Call, Result
from swarm.stopping import Stop
from swarm.text import clip, one_line
from swarm.tools import engine, plans
from swarm.tools.base import Context, Effect, ToolError, tool
from swarm.tools.dispatcher import dispatch, find
from swarm.tools.engine import Outcomes, succeeded
from swarm.tools.plans import Mode, Node, Step

NOT_STEPS = ("run_steps", "complete_task", "release_task", "submit_plan")
DEFAULT_ROUNDS = 10
Item = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int | float) else value)]


@tool(Effect.TALKS)
def run_steps(
    context: Context,
    mode: Mode,
    steps: list[Step],
    items: list[Item] | None = None,
    until: str | None = None,
    max_rounds: Annotated[int, Field(ge=1, le=plans.MAX_ROUNDS)] | None = None,
) -> Result:
    """Runs a plan of tool calls, where a later one depends on an earlier one's outcome. {{id}} in a string argument is
    that step's output; in a `command` it is one quoted word. Modes: sequential stops at a failure; parallel honours
    `after`; chained is sequential with {{previous}}; competitive keeps the first success and kills the rest;
    conditional obeys `if_ok` and `if_failed`, which name an earlier step; iterative runs the steps once for each
    {{item}} of `items`, or until the step `until` succeeds, at most `max_rounds` times."""
    nodes = plans.compile_plan(mode, steps, has_items=items is not None)
    rounds = _rounds(mode, nodes, items, until, max_rounds)
    _check_tools(context, steps)
    # A failure is expected of a step that another reacts to.
    watched = {until, *(step.if_ok for step in steps), *(step.if_failed for step in steps)}

    def is_decisive(name: str, result: Result) -> bool:
        if mode == "competitive":
            return not result.failed
        if name == until:
            return not result.failed
        return result.failed and name not in watched and mode not in ("parallel", "conditional")

    played: list[Outcomes] = []
    for given in rounds:

        def run_step(name: str, tool_name: str, arguments: object, stop: Stop) -> Result:
            call = Call(f"{context.call_id}/{len(played)}/{name}", tool_name, arguments)
            return dispatch(dataclasses.replace(context, stop=stop), call)

        played.append(engine.run_round(nodes, given, run_step, is_decisive, context.stop))
        if until and succeeded(played[-1][until]):
            break

    results = [(name, result) for outcomes in played for name, result in outcomes.items()]
    if mode == "competitive" or until:
        ok = any(succeeded(result) for name, result in results if until in (None, name))
    else:
        ok = not any(result and result.failed for name, result in results if name not in watched)
    return Result(_account(nodes, rounds, played, context.room), failed=not ok)


def _rounds(
    mode: Mode, nodes: Mapping[str, Node], items: list[str] | None, until: str | None, max_rounds: int | None
) -> list[dict[str, str]]:
    """What is given to each round."""
    if mode != "iterative":
        if items is not None or until:
            raise ToolError("`items` and `until` belong to iterative mode.")
        return [{}]
    if not items and not until:
        raise ToolError("Iterative mode needs `items` or `until`.")
    if until and until not in nodes:
        raise ToolError(f"`until` names `{until}`, which is not a step of this plan.")
    rounds = [{plans.ITEM: item} for item in items] if items else [{}] * (max_rounds or DEFAULT_ROUNDS)
    if len(rounds) > (max_rounds or plans.MAX_ROUNDS) or len(rounds) * len(nodes) > plans.MAX_RUNS:
        raise ToolError(
            f"Too much: at most {max_rounds or plans.MAX_ROUNDS} rounds, and {plans.MAX_RUNS} steps in all."
        )
    return rounds


def _check_tools(context: Context, steps: Sequence[Step]) -> None:
    for step in steps:
        try:
            if step.tool in NOT_STEPS:
                raise ToolError(f"`{step.tool}` cannot be a step.", "Call it by itself.")
            # 1 stands in for an output, since it passes for a text and for a number.
            find(context, step.tool).parse(plans.filled(step.args, defaultdict(lambda: "1")))
        except ToolError as error:
            raise ToolError(f"Step `{step.id}`: {error.cause}", f"{error.cure} Nothing was run.".strip()) from None


def _account(nodes: Mapping[str, Node], rounds: list[dict[str, str]], played: list[Outcomes], room: int) -> str:
    share = max(80, min(4000, room // (2 * len(nodes) * len(played))))
    lines = []
    for number, (given, outcomes) in enumerate(zip(rounds, played, strict=False), 1):
        if len(rounds) > 1:
            lines.append(f"Round {number}" + "".join(f" ({one_line(item, 80)})" for item in given.values()))
        for name in nodes:
            result = outcomes[name]
            verdict = "not run, or stopped" if result is None else "failed" if result.failed else "ok"
            lines.append(f"[{name}] {verdict}" + (f"\n{clip(result.text.strip(), share)}" if result else "").rstrip())
    return "\n".join(lines)
