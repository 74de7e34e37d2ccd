"""A plan of steps: what it is, and what makes it invalid. Every mode comes down to who waits for whom."""

import graphlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from swarm.tools.base import ToolError
from swarm.tools.steps.quoting import REFERENCE, command_with

Mode = Literal["sequential", "parallel", "chained", "competitive", "conditional", "iterative"]
AT_ONCE = 8
MAX_STEPS, MAX_ROUNDS, MAX_RUNS = 50, 100, 500
MAX_PUT_IN = 500_000  # characters of output in one argument
ITEM, PREVIOUS = "item", "previous"


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str
    tool: str
    args: dict[str, Any] = {}
    after: list[str] = []
    if_ok: str | None = None
    if_failed: str | None = None
    literal: bool = False  # its braces are only text


class Node(NamedTuple):
    step: Step
    needs: frozenset[str]  # it runs only if these have succeeded
    uses: frozenset[str]  # it runs only if these have run, since it takes their output
    waits: frozenset[str]  # it runs only once these are over, however they ended
    previous: str | None  # what {{previous}} stands for


def compile_plan(mode: Mode, steps: Sequence[Step], *, has_items: bool) -> dict[str, Node]:
    if not 0 < len(steps) <= MAX_STEPS:
        raise ToolError(f"A plan has 1 to {MAX_STEPS} steps.")
    if mode == "competitive" and len(steps) > AT_ONCE:
        raise ToolError(f"A competition has at most {AT_ONCE} steps, since they all start at once.")
    ids = [step.id for step in steps]
    for name in ids:
        if ids.count(name) > 1 or name in (ITEM, PREVIOUS) or not REFERENCE.fullmatch("{{" + name + "}}"):
            raise ToolError(f"`{name}` cannot be a step's id: it must be one word, used once, not item or previous.")
    nodes = {step.id: _node(mode, step, ids, has_items) for step in steps}
    try:
        graphlib.TopologicalSorter({name: node.waits for name, node in nodes.items()}).prepare()
    except graphlib.CycleError as error:
        raise ToolError(f"These steps wait for each other, in a cycle: {', '.join(error.args[1][1:])}.") from None
    return nodes


def _node(mode: Mode, step: Step, ids: list[str], has_items: bool) -> Node:
    earlier = ids[: ids.index(step.id)]
    previous = earlier[-1] if earlier and mode == "chained" else None
    given = {name for name, is_given in ((ITEM, has_items), (PREVIOUS, previous)) if is_given}
    named = set() if step.literal else set(_references(step.args))
    used = (named - given) | ({previous} if previous and PREVIOUS in named else set())
    conditions = {name for name in (step.if_ok, step.if_failed) if name}
    if unknown := sorted((used | conditions | set(step.after)) - set(ids)):
        raise ToolError(
            f"Step `{step.id}` refers to `{unknown[0]}`, which this plan does not have in {mode} mode.",
            "If those braces are only text, set `literal` on the step." if unknown[0] in used else "",
        )
    if late := sorted(conditions - set(earlier)):
        raise ToolError(f"The condition of step `{step.id}` names `{late[0]}`, which is not an earlier step.")
    if mode == "competitive" and (used or conditions or step.after):
        raise ToolError(f"Step `{step.id}` depends on another, but the steps of a competition all start at once.")

    in_order = set() if mode in ("parallel", "competitive") else set(earlier)
    # Where steps run in order, the mode says whether a failure ends the round; if not, its output can be passed on.
    needs = (set(step.after) | (used if mode == "parallel" else set())) - conditions
    waits = in_order | used | conditions | set(step.after)
    return Node(step, frozenset(needs), frozenset(used), frozenset(waits), previous)


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from REFERENCE.findall(value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _references(inner)


def arguments(step: Step, outputs: Mapping[str, str]) -> Any:
    """With the outputs put in. It is one pass, so an output that holds {{…}} stays as it is."""
    return step.args if step.literal else _filled(step.args, outputs, "")


def _filled(value: Any, outputs: Mapping[str, str], name: str) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, outputs, key) for key, inner in value.items()}
    if isinstance(value, list):
        return [_filled(inner, outputs, name) for inner in value]
    if not isinstance(value, str):
        return value
    if sum(len(outputs[reference]) for reference in REFERENCE.findall(value)) > MAX_PUT_IN:
        raise ToolError(f"`{name}` would take in over {MAX_PUT_IN:,} characters of output.", "Pass it in a file.")
    if name == "command":
        return command_with(value, outputs)
    return REFERENCE.sub(lambda match: outputs[match[1]], value)
