"""Causal convolutions with a state, packed sequences and a step."""

import functools
import json

import pytest
from harness import ROOT, TESTS, make_case, try_case, write_cases

from conformance.generation.bundled import load
from conformance.testing import assert_conforms

torch = pytest.importorskip("torch")
import causal_kernels as kernels  # noqa: E402
from conformance.backends.torch.causal import CausalConv1dFunction, FlaFunction  # noqa: E402

PLAIN = {"in_channels": 3, "groups": 3, "out_channels": 3, "kernel": 4, "padding": "causal"}


def functions(kernel, like):
    if like == "fla.causal_conv1d":
        return kernel.fla, kernel.fla_update
    return kernel.causal_conv1d_fn, kernel.causal_conv1d_update


@functools.cache
def default_run(like):
    function, step = functions(kernels.Causal(), like)
    return assert_conforms(function, like=like, step=step, cover=False)


@pytest.mark.parametrize(
    "like", [pytest.param("causal_conv1d_fn", marks=pytest.mark.slow), "fla.causal_conv1d"]
)
def test_one_line_checks_a_right_kernel_in_every_dtype(like):
    results = default_run(like)
    assert {result.verdict for result in results} == {"pass"}
    wanted = {"output", "final_state", "streaming", "grad_input", "grad_kernel", "grad_bias"}
    wanted |= {"grad_state", "non_finite"} | ({"grad_residual"} if "fla" in like else set())
    for dtype in "float32", "float16", "bfloat16":
        assert {name for r in results if r.case["dtype"] == dtype for name in r.checks} >= wanted


def test_fitted_cases_cover_short_lengths_boundaries_and_views():
    cases = [result.case for result in default_run("fla.causal_conv1d") if result.file == "fitted"]
    with_state = (c["input"][0] - c["kernel"][0] + 1 for c in cases if "state" in c)
    assert {(excess > 0) - (excess < 0) for excess in with_state} == {-1, 0, 1}
    packed = [case["sequences"] for case in cases if "sequences" in case]
    assert {lengths[0] for lengths in packed} >= {1, 31, 32, 33, 127, 128, 129, 255, 256, 257}
    cases = [result.case for result in default_run("fla.causal_conv1d")]
    assert {c["memory"]["cotangent"] for c in cases if "state" in c} >= {"sliced", "broadcast"}


@pytest.mark.parametrize("adapter", [CausalConv1dFunction, FlaFunction])
@pytest.mark.parametrize("fault", kernels.FAULTS)
def test_a_planted_fault_is_caught_and_named(fault, adapter):
    function, step = functions(fault(), "fla.causal_conv1d" if adapter is FlaFunction else "")
    subject = adapter({"function": function, "step": step})
    cases = load(ROOT / "cases/causal/causal.conv.yaml", full=False).cases
    cases = [
        c for c in cases if c.conv.dilation == (1,) and (c.conv.batch == 1 or not c.conv.sequences)
    ]
    trials = (try_case(subject, c) for c in cases if not (c.conv.sequences and c.conv.state))
    said = (f"{name}: {c.diagnosis}" for trial in trials for name, c in trial.checks.items())
    assert any(text.startswith(kernels.FAULTS[fault]) for text in said)


def test_a_cotangent_that_is_taken_for_dense_is_caught():
    subject = FlaFunction({"function": kernels.IgnoresCotangentStrides().fla})
    cases = load(ROOT / "cases/causal/causal.conv.yaml", full=False).cases
    strided = [case for case in cases if case.conv.memory["cotangent"] != "contiguous"]
    assert any(try_case(subject, case).verdict == "fail" for case in strided)


def test_a_nan_that_crosses_a_boundary_is_caught():
    class MasksByProduct(kernels.Leaks):
        def packed(self, *given):
            return kernels.Causal.packed(self, *given) + 0 * super().packed(*given)

    case = make_case(**PLAIN, input=12, sequences=[5, 7], checks=["output", "non_finite"])
    trial = try_case(FlaFunction({"function": MasksByProduct().fla}), case)
    assert trial.checks["non_finite"].diagnosis == "the NaN reaches another sequence"


@pytest.mark.parametrize("kernel", [kernels.Causal, kernels.Leaks])
def test_packed_sequences_take_separable_data(kernel):
    case = make_case(**PLAIN, input=300, sequences=[129, 1, 170], data="separable", bias=True)
    trial = try_case(FlaFunction({"function": kernel().fla}), case)
    assert trial.verdict == ("pass" if kernel is kernels.Causal else "fail")


def test_a_keyword_that_is_swallowed_unread_is_outside_the_scope():
    def fallback(x, weight, bias=None, activation=None, **ignored):
        return kernels.Causal().causal_conv1d_fn(x, weight, bias, activation=activation)

    def forwarding(*arguments, **keywords):
        return kernels.Causal().causal_conv1d_fn(*arguments, **keywords)

    cases = [PLAIN | {"input": 5}, PLAIN | {"input": 5, "state": True}]
    assert len(assert_conforms(fallback, like="causal_conv1d_fn", cases=cases)) == 1
    assert len(assert_conforms(forwarding, like="causal_conv1d_fn", cases=cases)) == 2


def test_repro_shrinks_the_sequences_and_writes_a_script(tmp_path, repro):
    (tmp_path / "k.py").write_text(
        f"import sys; sys.path.append({str(TESTS / 'kernels')!r})\n"
        "from causal_kernels import LeaksBackward\n"
        "conv = LeaksBackward().fla\n"
    )
    entry = {"function": "k.py:conv", "like": "fla.causal_conv1d"}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))
    keys = {"name": "a", "input": 40, "sequences": [9, 1, 30], "activation": "silu"}
    write_cases(tmp_path / "a.conv.yaml", PLAIN | keys)
    assert "repro.py shows the fault" in repro("mine", seconds=20)
    (case,) = load(tmp_path / "repro/case.conv.yaml").cases
    assert case.conv.neighbours == ("sequences",) and case.conv.input[0] <= 6
