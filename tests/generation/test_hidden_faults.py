"""The default cases catch faults of magnitude, memory, NaN and history, inside a narrow scope."""

import functools
import itertools
import shlex
from collections import Counter

import hidden_faults
import hidden_torch_faults
import pytest
from harness import (
    ORDINARY,
    TESTS,
    cli,
    make_case,
    python,
    records,
    selected,
    try_case,
    write_cases,
)
from reference import Reference

from conformance.config.offer import Offer
from conformance.generation.bundled import load
from conformance.judging.causes import MEMORY_KINDS
from conformance.report.messages import case_line
from conformance.running.trials.answers import solve
from conformance.running.trials.earlier_cases import needed
from conformance.spec.conditions import read_condition
from conformance.spec.problems import Problem

pytestmark = pytest.mark.filterwarnings("ignore:invalid value", "ignore:Using padding")
NARROW = read_condition(
    {"op": "conv", "rank": 2, "groups": 1, "dtype": ["float32", "bfloat16"], "expect": "none"}
    | {"padding_mode": "zeros", "output": {"min": 1}, "batch": {"min": 1}, "autocast": "none"}
)
FAULTS = {
    name: adapter
    for module in (hidden_faults, hidden_torch_faults)
    for name, adapter in vars(module).items()
    if hasattr(adapter, "says")
}
solved = functools.cache(solve)


@pytest.fixture(scope="module")
def cases():
    inside = [case for case in selected(Offer()) if all(map(NARROW.holds, (case, *case.after)))]
    yield sorted(inside, key=lambda case: case.multiplications)
    solved.cache_clear()


def report(trial):
    bad = {name: c for name, c in trial.checks.items() if c.verdict == "fail"}
    return f"{case_line(trial.case.keys())} {bad}" if bad else ""


@pytest.mark.parametrize("name", FAULTS)
def test_a_fresh_adapter_is_caught_and_diagnosed(name, cases):
    adapter = FAULTS[name]
    historic = adapter.says == hidden_faults.HISTORY
    reports = (
        report(try_case(adapter(), case, solution=solved(case)))
        for case in cases
        if case.after or not historic
    )
    assert any(text and (historic or adapter.says in text) for text in reports)


def test_the_correct_custom_op_raises_no_alarm(cases):
    adapter = hidden_torch_faults.CustomOp()
    small = [case for case in cases if case.multiplications < 100_000]
    assert [r for case in small if (r := report(try_case(adapter, case)))] == []


def test_no_other_call_makes_the_plan_of_a_case_that_has_a_neighbour():
    """If one did, a cache with a short key could hold the right plan by the time of the case."""
    default = selected(Offer())
    calls = Counter(call.conv for case in default for call in (*case.after, case))
    reshaped = [case for case in default if case.after and case.after[-1].conv != case.conv]
    assert len(reshaped) >= 30
    assert [case.name for case in reshaped if calls[case.conv] > 1] == []


@pytest.fixture
def two_calls(tmp_path):
    """The second case fails only after the first, and the others are there to hide that."""
    first = {"name": "first", **ORDINARY, "dilation": 2, "padding": "same"}
    others = [{"name": f"other-{n}", **ORDINARY, "input": [8, 6 + n]} for n in range(4)]
    last = {"name": "last", **ORDINARY, "padding": "same"}
    write_cases(tmp_path / "a.conv.yaml", first, *others, last)
    return f"{TESTS / 'kernels/faulty/hidden_faults.py'}:PlanLacksTheDilation"


def test_the_repeat_line_replays_the_earlier_case(tmp_path, two_calls):
    assert cli("run", "a.conv.yaml", "--backend", two_calls, cwd=tmp_path).returncode == 1
    first, *_, last = records(tmp_path / "reports/latest")
    assert (last["needs_earlier"], last["intermittent"]) == ([first["id"]], False)
    assert "right alone, and wrong after first" in last["diagnosis"]
    again = python("-m", *shlex.split(last["repeat"]), cwd=tmp_path)
    assert (again.returncode, "1 failed, 1 passed" in again.output) == (1, True)


def test_repro_puts_the_earlier_case_under_after(tmp_path, two_calls, repro):
    assert "repro.py shows the fault" in repro(two_calls, 3)
    (case,) = load(tmp_path / "repro/case.conv.yaml").cases
    assert [max(one.conv.dilation) for one in (*case.after, case)] == [2, 1]
    cli("run", "repro/case.conv.yaml", "--backend", two_calls, cwd=tmp_path)
    assert hidden_faults.HISTORY in records(tmp_path / "reports/latest")[0]["diagnosis"]


@pytest.mark.parametrize(
    "name", ["FlushesSmallWeights", "WritesPastTheKernel", "AddsIntoFreshMemory", "DropsNans"]
)
def test_repro_shows(name, tmp_path, repro):
    case = {"name": "a", **ORDINARY, "magnitude": {"kernel": -9}}
    write_cases(
        tmp_path / "a.conv.yaml", case | {"checks": ["output", "grad_kernel", "non_finite"]}
    )
    output = repro(f"{TESTS / 'kernels/faulty/hidden_faults.py'}:{name}")
    assert "repro.py shows the fault" in output
    assert FAULTS[name].says in output
    script = tmp_path / "repro/repro.py"
    script.write_text(script.read_text().replace(f"[{name!r}]", "['Reference']"))
    assert python(script, cwd=tmp_path).output.strip() == "right"


def test_a_search_bisects_and_does_not_blame_a_bystander():
    case, *earlier = (make_case(input=[3 + n], kernel=2) for n in range(20))
    assert needed(case, earlier, lambda first: earlier[6] in first) == [earlier[6]]
    by_chance = iter([True, False, False])
    assert needed(case, earlier, lambda first: next(by_chance)) == []


def test_an_input_that_holds_a_nan_is_not_reported_as_changed():
    assert try_case(Reference(), make_case(**ORDINARY, checks=["non_finite"])).verdict == "pass"


@pytest.mark.parametrize(
    ("returned", "verdict"), [("-inf", "pass"), ("nan", "fail"), (-65504, "fail")]
)
def test_overflow_is_judged_where_the_order_does_not_matter(returned, verdict):
    class Overflows(Reference):
        def y(self, conv, x, w, b):
            y = super().y(conv, x, w, b)
            y[y < -65504] = float(returned)
            return y

    data = {"input": [7, 5], "kernel": [-9990, -9990]}
    case = make_case(input=[2], kernel=2, dtype="float16", data=data, checks=["output"])
    assert try_case(Overflows(), case).verdict == verdict


def test_a_magnitude_that_the_dtype_cannot_hold_is_refused():
    with pytest.raises(Problem, match="must lie between"):
        make_case(**ORDINARY, dtype="float16", magnitude={"input": 30})


def test_nans_that_come_and_go_by_chance_are_not_blamed_on_a_buffer():
    class Garbage(Reference):
        counts = itertools.cycle([9, 5, 7, 2, 4, 8, 1])

        def y(self, conv, x, w, b):
            y = super().y(conv, x, w, b)
            y.reshape(-1)[: next(self.counts)] = float("nan")
            return y

    for _ in range(7):
        output = try_case(Garbage(), make_case(**ORDINARY, wrt=[])).checks["output"]
        assert output.verdict == "fail" and output.kind not in MEMORY_KINDS
