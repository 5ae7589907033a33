"""Separable data: its truth, its limits, and the faults of size that it is for."""

import functools
import math
import re
import threading

import numpy as np
import pytest
from c_kernels import SHORT_BYTE_OFFSET, SHORT_ELEMENT_OFFSET, build, needs_cc
from harness import (
    BUILT_IN,
    ORDINARY,
    REFERENCE,
    ROOT,
    TESTS,
    backend_params,
    cli,
    make_case,
    python,
    records,
    write_cases,
)
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import Reference
from size_faults import AXES, HalfCoordinates, Wrapping

from conformance import Unsupported
from conformance.config.backend import Backend
from conformance.generation.bundled import load
from conformance.model.outer import Outer
from conformance.oracle import differences, separable
from conformance.oracle.definition import forward
from conformance.running import memory
from conformance.running.processes.in_process import InProcess
from conformance.running.runner import Runner, Settings
from conformance.spec.problems import Problem


@functools.cache
def bundled(name):
    return load(ROOT / f"cases/large/{name}.conv.yaml", large=True).cases


def attempt(adapter, case):
    return Runner(Backend("mine"), (), Settings(), InProcess(adapter)).attempt(case)


@st.composite
def geometries(draw):
    rank, groups, transposed = draw(st.integers(1, 3)), draw(st.integers(1, 3)), draw(st.booleans())

    def axes(least, most):
        return draw(st.lists(st.integers(least, most), min_size=rank, max_size=rank))

    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": draw(st.integers(1, 3)),
        "groups": groups,
        "in_channels": groups * draw(st.integers(1, 3)),
        "out_channels": groups * draw(st.integers(1, 2)),
        "input": axes(2, 6 - rank // 2),
        "kernel": axes(1, 3),
        "stride": axes(1, 3),
        "dilation": axes(1, 2),
        "padding": list(map(list, zip(axes(-1, 2), axes(-1, 2), strict=True))),
        "bias": draw(st.booleans()),
    }
    modes = st.sampled_from(["zeros", "zeros", "reflect", "replicate", "circular"])
    keys |= {"output_padding": axes(0, 1)} if transposed else {"padding_mode": draw(modes)}
    try:
        return make_case(**keys, data="separable")
    except Problem:
        assume(False)


@settings(max_examples=200)
@given(geometries())
def test_the_separable_truth_is_the_ordinary_oracles(case):
    conv = case.conv
    whole = {role: a.dense("float64") for role, a in next(separable.draws(case)).arrays.items()}
    x, w, dy = whole["input"], whole["kernel"], whole["cotangent"]
    assert set(np.abs(np.concatenate([x, w, dy], axis=None))) == {1}
    assert np.array_equal(whole["output"], forward(conv, x, w, whole.get("bias")))
    assert np.array_equal(whole["input gradient"], differences.grad_input(conv, w, dy))
    assert np.array_equal(whole["kernel gradient"], differences.grad_kernel(conv, x, dy))
    assert np.array_equal(whole["bias gradient"], differences.grad_bias(conv, dy))


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint16"])
@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (2, 1, 0)])
def test_slabs_fill_and_compare_an_array_of_any_order(dtype, order):
    vectors = [separable.signs(size, 1, -1) for size in (3, 5, 70_001)]
    outer = Outer(vectors, "float32", np.arange(5.0).reshape(1, 5, 1))
    array = np.empty([outer.shape[a] for a in order], dtype).transpose(np.argsort(order))
    outer.fill(array)
    assert outer.mismatch(array, 0.25) is None
    if dtype != "uint16":
        assert np.array_equal(array, np.einsum("i,j,k->ijk", *vectors) + outer.offset)
    array[1:, 4, 65_536:] = 0
    found = outer.mismatch(array, 0.25)
    assert (found.wrong, found.first, found.high) == (8930, [1, 4, 65_536], [2, 4, 70_000])


def test_an_index_that_wraps_at_any_power_of_two_lands_on_the_other_sign():
    vector = separable.signs(2**20 + 1, 7, -1)
    assert {vector[2**power] for power in range(21)} == {-vector[0]}
    for power in range(4, 20):
        assert (
            0.3 < np.mean(vector[2**power :][:4096] != vector[:4096][: 2**20 + 1 - 2**power]) < 0.7
        )


@pytest.mark.parametrize("bits", [15, 16])
@pytest.mark.parametrize("axis", AXES)
def test_a_short_index_fails_just_past_its_edge_and_passes_at_it(axis, bits):
    adapter = Wrapping({"axis": axis, "bits": bits})
    for size, verdict in (2**bits, "pass"), (2**bits + 1, "fail"):
        cases = [case for case in bundled("axes") if AXES[axis](case.conv) == size]
        assert attempt(adapter, min(cases, key=lambda case: case.elements)).verdict == verdict


def test_float16_coordinates_are_caught():
    for case in bundled("half")[:8]:
        wrong = max(case.conv.input) > 2049
        assert attempt(HalfCoordinates(), case).verdict == ("fail" if wrong else "pass"), case.name
        assert attempt(Reference(), case).verdict == "pass", case.name


def test_a_failure_says_where_it_begins_and_repro_shrinks_to_there(tmp_path, repro):
    case = {
        **ORDINARY,
        "name": "wide",
        "batch": 70_000,
        "input": [3],
        "kernel": 2,
        "tags": ["large"],
    }
    write_cases(tmp_path / "a.conv.yaml", case | {"data": "separable"})
    backend = f"{TESTS / 'kernels/faulty/size_faults.py'}:Wrapping"
    done = cli("run", "a.conv.yaml", f"--backend={backend}", cwd=tmp_path)
    assert (done.returncode, "tagged large have a run of their own" in done.output) == (2, True)
    done = cli("run", "a.conv.yaml", "--large", f"--backend={backend}", cwd=tmp_path)
    assert "right up to sample 65,535; that is the edge 2^16" in done.output
    assert records(tmp_path / "reports/latest")[0]["repeat"].endswith("--conv-large")
    assert "repro.py shows the fault" in repro(backend, seconds=60)
    assert "batch: 65537" in (tmp_path / "repro/case.conv.yaml").read_text()
    script = tmp_path / "repro/repro.py"
    assert (len(script.read_text()) < 4000, list(script.parent.glob("*.npz"))) == (True, [])
    script.write_text(script.read_text().replace("({})", "({'bits': 20})"))
    assert python(script, cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("name", backend_params("torch", "tensorflow", "jax"))
def test_a_framework_gets_operands_that_are_built_in_its_own_memory(name):
    sizes = {"batch": 3, "in_channels": 3, "input": [300, 401], "kernel": 2, "data": "separable"}
    with Runner(BUILT_IN.backend(name), (), Settings()) as runner:
        for keys in {"bias": True, "layout": "NHWC"}, {"dtype": "bfloat16", "wrt": ["input"]}:
            case = make_case(**sizes, **keys)
            assert (case.elements > 2**20, runner.attempt(case).verdict) == (True, "pass")


def test_a_sum_that_cannot_be_exact_is_skipped_and_not_passed():
    case = make_case(batch=9, input=[900], kernel=2, dtype="bfloat16", data="separable")
    checks = attempt(Reference(), case).checks
    assert (checks["grad_input"].verdict, checks["grad_kernel"].verdict) == ("pass", "unsupported")
    assert "too long to be exact in bfloat16" in checks["grad_kernel"].detail


def test_a_case_that_does_not_fit_is_skipped_with_what_it_needs(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2e9)
    trial = attempt(Reference(), max(bundled("offsets"), key=memory.own_bytes))
    assert trial.verdict == "unsupported"
    assert re.fullmatch(
        r"it needs 1\d\.\d GB of memory, and 2.0 GB are free", trial.checks["output"].detail
    )


def test_heavy_cases_wait_for_each_other():
    case, entered = bundled("offsets")[0], threading.Event()

    def second():
        with memory.room_for(case):
            entered.set()

    with memory.room_for(case):
        threading.Thread(target=second).start()
        assert not entered.wait(0.3)
    assert entered.wait(30)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"batch": 2**14, "input": [2**10, 2**10], "data": "separable"}, "limit of 8,589,934,592"),
        ({"input": [2**29], "data": "separable"}, "along one axis"),
        ({"batch": 2**10, "input": [2**10, 2**10], "data": "real"}, "With data: separable"),
        ({"input": [5], "data": ["separable", "real"]}, "other kinds of data"),
        ({"input": [5], "data": "separable", "checks": ["second_order"]}, "checks beyond"),
    ],
)
def test_what_cannot_be_done_is_refused_at_load_with_the_way_out(keys, words):
    with pytest.raises(Problem, match=words):
        make_case(**keys, kernel=1)


def test_every_edge_is_met_from_both_sides():
    for power in 31, 32:
        for itemsize in 1, 4:
            ratios = [math.prod(c.shape("input")) * itemsize / 2**power for c in bundled("offsets")]
            assert any(0.95 < ratio <= 1 for ratio in ratios) and any(1 < r < 1.2 for r in ratios)
    assert max(map(memory.own_bytes, bundled("axes") + bundled("half"))) < 300e6


@needs_cc
@pytest.mark.gigabytes
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (SHORT_BYTE_OFFSET, r"2\^32 bytes in the input"),
        (SHORT_ELEMENT_OFFSET, r"2\^31 elements in the input"),
    ],
)
def test_a_32_bit_offset_in_c_is_caught(fault, words, tmp_path):
    least = 2**30 if fault == SHORT_BYTE_OFFSET else 2**31
    cases = [c for c in bundled("offsets") if c.conv.dtype == "float32" and not c.conv.wrt]
    case = min(
        (c for c in cases if math.prod(c.shape("input")) > least), key=lambda c: c.multiplications
    )
    for faults, verdicts in ([], ["pass"]), ([fault], ["fail", "crash"]):
        with Runner(BUILT_IN.backend(build(tmp_path, *faults)), (), Settings()) as runner:
            result = runner.result(runner.attempt(case))
        assert result.verdict in verdicts, result.reason
    assert re.search(words, result.diagnosis)


@pytest.mark.gigabytes
def test_a_numpy_kernel_passes_the_cases_that_need_only_megabytes(tmp_path):
    chosen = "not gigabytes and not past-24-bits"
    done = cli("run", "--large", "-k", chosen, f"--backend={REFERENCE}", cwd=tmp_path)
    assert done.returncode == 0, done.output
    assert {result["verdict"] for result in records(tmp_path / "reports/latest")} == {"pass"}


def test_a_large_case_asks_for_the_static_shape_too():
    class Mine(Reference):
        def output_shape(self, conv, x, w, b):
            return x.shape

    trial = attempt(Mine(), make_case(**ORDINARY, data="separable"))
    assert "static inference says [2, 3, 7, 6]" in trial.checks["shape"].detail


def test_a_refused_gradient_hides_no_wrong_one_in_a_large_case():
    class Mine(Reference):
        def dx(self, *_):
            raise Unsupported("no")

        def dw(self, *arguments):
            return -super().dw(*arguments)

    checks = attempt(Mine(), make_case(**ORDINARY, data="separable")).checks
    assert (checks["grad_input"].verdict, checks["grad_kernel"].verdict) == ("unsupported", "fail")
