"""A plan of steps: what it is, and what makes it invalid. Every mode comes down to who waits for whom."""

import graphlib
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from swarm.tools.base import ToolError

Mode = Literal["sequential", "parallel", "chained", "competitive", "conditional", "iterative"]
MAX_STEPS, MAX_ROUNDS, MAX_RUNS = 50, 100, 500
REFERENCE = re.compile(r"\{\{([A-Za-z0-9_][\w-]*)\}\}")
ITEM, PREVIOUS = "item", "previous"


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str
    tool: str
    args: dict[str, Any] = {}
    after: list[str] = []
    if_ok: str | None = None
    if_failed: str | None = None


class Node(NamedTuple):
    step: Step
    needs: frozenset[str]  # it runs only if these have succeeded
    waits: frozenset[str]  # it runs only once these are over, however they ended
    previous: str | None  # what {{previous}} stands for


def compile_plan(mode: Mode, steps: Sequence[Step], *, has_items: bool) -> dict[str, Node]:
    if not 0 < len(steps) <= MAX_STEPS:
        raise ToolError(f"A plan has 1 to {MAX_STEPS} steps.")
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
    used = set(_references(step.args)) - given
    conditions = {name for name in (step.if_ok, step.if_failed) if name}
    if unknown := sorted((used | conditions | set(step.after)) - set(ids)):
        raise ToolError(f"Step `{step.id}` refers to `{unknown[0]}`, which this plan does not have in {mode} mode.")
    if late := sorted(conditions - set(earlier)):
        raise ToolError(f"The condition of step `{step.id}` names `{late[0]}`, which is not an earlier step.")
    if mode == "competitive" and (used or conditions or step.after):
        raise ToolError(f"Step `{step.id}` depends on another, but the steps of a competition all start at once.")

    in_order = set() if mode in ("parallel", "competitive") else set(earlier)
    # A step that waits for another's failure, or merely comes after it under `conditional`, does not need its success.
    needs = (set(step.after) | (used if mode != "conditional" else set())) - conditions
    return Node(step, frozenset(needs), frozenset(in_order | used | conditions | set(step.after)), previous)


def _references(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from REFERENCE.findall(value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _references(inner)


def filled(value: Any, outputs: Mapping[str, str], *, name: str = "") -> Any:
    """The arguments with outputs put in. It is one pass, so an output that holds {{…}} stays as it is."""
    if isinstance(value, dict):
        return {key: filled(inner, outputs, name=key) for key, inner in value.items()}
    if isinstance(value, list):
        return [filled(inner, outputs, name=name) for inner in value]
    if not isinstance(value, str):
        return value
    if name != "command":
        return REFERENCE.sub(lambda match: outputs[match[1]], value)
    return _command(value, outputs)


def _command(template: str, outputs: Mapping[str, str]) -> str:
    """Each output goes into a shell variable, which the shell never reads as code, wherever the model put it."""
    names = {reference: f"swarm_output_{n}" for n, reference in enumerate(dict.fromkeys(REFERENCE.findall(template)))}

    def expansion(match: re.Match[str]) -> str:
        variable = "${" + names[match[1]] + "}"
        return {"": f'"{variable}"', '"': variable, "'": f"'\"{variable}\"'"}[_open_quote(template[: match.start()])]

    settings = "".join(f"{variable}={shlex.quote(outputs[reference])}\n" for reference, variable in names.items())
    return settings + REFERENCE.sub(expansion, template)


def _open_quote(text: str) -> str:
    """The quote that is open at the end of a piece of shell. Inside $(…) quoting begins anew."""
    quotes = [""]
    for token in re.findall(r"\\[^']|\$\(|.", text, re.DOTALL):
        if quotes[-1] == "'":
            quotes[-1] = "" if token == "'" else "'"
        elif token == "$(" or (token == "(" and not quotes[-1]):
            quotes.append("")
        elif token == ")" and not quotes[-1] and len(quotes) > 1:
            quotes.pop()
        elif token == '"' or (token == "'" and not quotes[-1]):
            quotes[-1] = "" if quotes[-1] else token
    return quotes[-1]
