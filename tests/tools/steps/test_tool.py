import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swarm.tools.base import Effect, ToolError, tool
from swarm.tools.steps import engine
from tests.support.desk import Desk, step

MODES = ["sequential", "parallel", "chained", "competitive", "conditional", "iterative"]


def wait_for(name):
    return f"until test -e {name}; do sleep 0.02; done"


def test_sequential_stops_at_a_failure_and_shows_each_outcome(inside):
    result = Desk(inside).plan("sequential", step("a", "echo hi"), step("b", "exit 3"), step("c", "true", if_ok="b"))
    assert result.failed and result.text == "[a] ok\nhi\n[b] failed\n[exit 3]\n[c] not run"


def test_parallel_steps_overlap_and_a_failure_stops_only_what_needs_it(inside):
    desk = Desk(inside)
    result = desk.plan(
        "parallel",
        step("both", "echo {{a}}{{b}} > both"),
        step("a", f"touch a; {wait_for('b')}; echo A"),
        step("b", f"touch b; {wait_for('a')}; echo B"),
        step("bad", "false"),
        step("never", "touch never", after=["bad"]),
    )
    assert result.failed and desk.read("both") == "AB\n" and not desk.has("never")


def test_a_chain_passes_bare_output_less_its_final_newline(inside):
    text = "it's $(touch ran)\n{{a}}\n\n"
    inside.commit({"in.txt": text})
    desk = Desk(inside)
    result = desk.plan(
        "chained",
        {"id": "a", "tool": "read_file", "args": {"path": "in.txt", "colour": "red"}},
        step("b", "printf '%s!' {{previous}}"),
        {"id": "c", "tool": "write_file", "args": {"path": "out.txt", "content": "{{previous}}"}},
    )
    assert not result.failed and desk.read("out.txt") == text[:-1] + "!" and not desk.has("ran")


def test_losers_are_killed_with_their_children(inside):
    desk = Desk(inside)
    result = desk.plan(
        "competitive",
        step("bad", "false"),
        step("slow", "setsid sleep 600 & sleep 600 & touch begun; wait"),
        step("fast", f"{wait_for('begun')}; echo 42"),
    )
    assert not result.failed and "[slow] stopped\n[fast] ok\n42" in result.text
    assert not inside.processes("sleep")
    assert desk.plan("competitive", step("a", "false"), step("b", "false")).failed


def test_a_condition_picks_its_branch_and_a_skipped_step_has_no_output_to_use(inside):
    desk = Desk(inside)
    result = desk.plan(
        "conditional",
        step("test", "echo why; false"),
        step("yes", "echo folder", if_ok="test"),
        step("no", "echo {{test}} > no", if_failed="test"),
        step("careless", "touch ./{{yes}}/careless"),
    )
    assert not result.failed and desk.read("no") == "why\n" and not desk.has("careless")


def test_iteration_over_items_and_until_a_step_succeeds(inside):
    desk = Desk(inside)
    assert not desk.plan("iterative", step("a", "echo {{item}} >> items"), items=["a  b", 2, "$HOME"]).failed
    assert desk.read("items") == "a  b\n2\n$HOME\n"
    mend = step("test", "echo wrong; test $(cat fixes | wc -l) = 2"), step("fix", "echo {{test}} | tail -1 >> fixes")
    assert not desk.plan("iterative", *mend, until="test", items=[]).failed
    assert len(desk.read("fixes").splitlines()) == 2
    result = desk.plan("iterative", step("a", "echo >> rounds; false"), until="a", max_rounds=3)
    assert result.failed and "did not succeed in 3 rounds" in result.text and desk.read("rounds") == "\n" * 3


def test_an_invalid_plan_runs_nothing_and_says_why(inside):
    desk = Desk(inside)
    cases = [
        ("no tool `bosh`", "sequential", [{"id": "b", "tool": "bosh"}], {}),
        ("command: Field required", "sequential", [{"id": "b", "tool": "bash"}], {}),
        ("cannot be a step", "sequential", [{"id": "b", "tool": "run_steps"}], {}),
        ("cannot be a step", "sequential", [{"id": "b", "tool": "complete_task", "args": {"summary": "x"}}], {}),
        ("used once", "sequential", [step("a", "true")], {}),
        ("`nope`", "sequential", [step("b", "echo {{nope}}")], {}),
        ("`previous`", "sequential", [step("b", "echo {{previous}}")], {}),
        ("`item`", "iterative", [step("b", "echo {{item}}")], {"items": [], "until": "b"}),
        ("cycle", "parallel", [step("b", "true", after=["c"]), step("c", "echo {{b}}")], {}),
        ("not an earlier step", "conditional", [step("b", "true", if_ok="c"), step("c", "true")], {}),
        ("competition", "competitive", [step("b", "true", after=["a"])], {}),
        ("1 to 50 steps", "parallel", [step(f"s{n}", "true") for n in range(50)], {}),
        ("needs `items` or `until`", "iterative", [], {}),
        ("not a step", "iterative", [], {"until": "b"}),
        ("at most 100 rounds", "iterative", [], {"items": ["x"] * 101}),
        ("500 steps", "iterative", [step(f"s{n}", "true") for n in range(5)], {"items": ["x"] * 100}),
        ("max_rounds", "iterative", [], {"until": "a", "max_rounds": 101}),
        ("mode", "sideways", [], {}),
    ]
    for why, mode, steps, more in cases:
        result = desk.plan(mode, step("a", "touch ran"), *steps, **more)
        assert result.failed and why in result.text and not desk.has("ran"), result.text


def test_a_template_keeps_its_braces(inside):
    desk = Desk(inside)
    spaced = {"id": "a", "tool": "write_file", "args": {"path": "a", "content": "{{ a }} ${{env.X}} {{}}"}}
    tight = {"id": "b", "tool": "write_file", "args": {"path": "b", "content": "{{name}} {{a}}"}}
    assert "set `literal`" in desk.plan("sequential", spaced, tight).text
    assert not desk.plan("sequential", spaced, tight | {"literal": True}).failed
    assert (desk.read("a"), desk.read("b")) == ("{{ a }} ${{env.X}} {{}}", "{{name}} {{a}}")


def test_too_much_output_fails_the_step_and_many_rounds_answer_briefly(inside):
    inside.commit({"page": "line\n" * 500})
    desk = Desk(inside)
    copy = {"id": "b", "tool": "write_file", "args": {"path": "copy", "content": "{{a}}"}}
    result = desk.plan("sequential", step("a", "seq 400000"), copy)
    assert result.failed and "Pass it in a file" in result.text and not desk.has("copy")
    result = desk.plan(
        "iterative", {"id": "a", "tool": "read_file", "args": {"path": "{{item}}"}}, items=["page"] * 100
    )
    assert result.text.count("[a] ok") == 100 and len(result.text) < 4000


def test_no_more_than_eight_steps_run_at_once(inside):
    desk, full, threads = Desk(inside), threading.Barrier(engine.AT_ONCE), set()

    @tool(Effect.READS)
    def meet(context) -> str:
        threads.add(threading.get_ident())
        return str(full.wait(60))

    desk.become(tools={**desk.context.tools, "meet": meet})
    assert not desk.plan("parallel", *({"id": f"s{n}", "tool": "meet"} for n in range(24))).failed
    assert len(threads) == 8


@st.composite
def plans(draw):
    """Mostly valid: a step names an earlier one far more often than a later or a missing one."""
    steps = []
    for number in range(draw(st.integers(1, 6))):
        names = st.sampled_from([None] * 30 + [f"s{n}" for n in range(number)] * 4 + ["s5"])
        after, if_ok, if_failed, used = (draw(names) for _ in range(4))
        args = {"name": f"s{number}", "ok": draw(st.booleans()), "given": "{{" + used + "}}" if used else ""}
        links = {"after": [after] if after else [], "if_ok": if_ok, "if_failed": if_failed}
        steps.append({"id": f"s{number}", "tool": "probe", "args": args, **links})
    return steps


@pytest.mark.parametrize("mode", MODES)
def test_any_plan_runs_nothing_or_keeps_every_rule_of_its_mode(inside, mode):
    desk, ran, valid = Desk(inside), [], []

    @tool(Effect.READS)
    def probe(context, name: str, ok: bool, given: str) -> str:
        ran.append((name, given))
        if not ok:
            raise ToolError(f"<{name}>")
        return f"<{name}>\n"

    desk.become(tools={**desk.context.tools, "probe": probe})

    @settings(max_examples=60)
    @given(plans())
    def check(steps):
        ran.clear()
        result = desk.plan(mode, *steps, items=["one"] if mode == "iterative" else None)
        if "Nothing was run" in result.text:
            assert result.failed and not ran
            return
        valid.append(steps)
        by_id, order = {each["id"]: each for each in steps}, [name for name, _ in ran]
        ok = {name: by_id[name]["args"]["ok"] for name in order}
        assert len(order) == len(set(order))
        assert all(f"[{name}] " in result.text for name in by_id)
        for at, (name, received) in enumerate(ran):
            each, before = by_id[name], order[:at]
            used = each["args"]["given"].strip("{}")
            assert received == (f"<{used}>" if used else "")
            assert all(other in before for other in (*each["after"], used, each["if_ok"], each["if_failed"]) if other)
            assert all(ok[other] for other in (*each["after"], each["if_ok"]) if other and other != each["if_failed"])
            assert not ok.get(each["if_failed"])
        handled = {each["if_failed"] for each in steps}
        if mode in ("conditional", "iterative"):
            handled |= {each["if_ok"] for each in steps}
        failures = [name for name in order if not ok[name] and name not in handled]
        assert result.failed == (not any(ok.values()) if mode == "competitive" else bool(failures))
        if mode not in ("parallel", "competitive"):
            assert order == sorted(order)
        if failures and mode in ("sequential", "chained", "iterative"):
            assert failures == order[-1:]
        elif mode != "competitive":  # nothing ended the round, so whatever depends on nothing has run
            tied = {s["id"] for s in steps if s["after"] or s["if_ok"] or s["if_failed"] or s["args"]["given"]}
            assert by_id.keys() - tied <= set(order)

    check()
    assert any(len(steps) > 1 for steps in valid)
