"""Convolutions that are fused with their neighbours."""

import functools
import json

import numpy as np
import pytest
from harness import ORDINARY, ROOT, make_case, needs, python, try_case, verdicts, write_cases

from conformance.errors import InputError
from conformance.generation.bundled import load
from conformance.model.activations import ACTIVATIONS, activation
from conformance.testing import assert_conforms

torch = pytest.importorskip("torch")
import fused_kernels as kernels  # noqa: E402

F = torch.nn.functional
SMALL = ORDINARY | {"bias": True}


@functools.cache
def bundled(full=False):
    files = sorted((ROOT / "cases/fused").glob("*.yaml"))
    return [case for path in files for case in load(path, full=full).cases]


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_a_row_agrees_with_pytorch_and_keeps_its_bounds(name):
    function = activation(name, (-1.0, 2.0) if name == "clamp" else ())
    z = torch.linspace(-9.003, 9, 3001, dtype=torch.float64, requires_grad=True)
    y = kernels.FUNCTIONS[name](z, *function.parameters)
    (slopes,), points = torch.autograd.grad(y.sum(), z), z.detach().numpy()
    np.testing.assert_allclose(function(points), y.detach(), atol=1e-12)
    np.testing.assert_allclose(function.derivative(points), slopes, atol=1e-12)
    assert slopes.abs().max() <= function.row.slope
    bends = np.abs(np.diff(slopes.numpy()) / np.diff(points)) > function.row.curvature + 1e-9
    assert bends.sum() == len(function.kinks)


@pytest.mark.parametrize("fault", kernels.FAULTS)
def test_a_planted_fault_is_caught_and_named(fault):
    trials = (try_case(fault(), case) for case in bundled())
    said = (f"{name}: {c.diagnosis}" for trial in trials for name, c in trial.checks.items())
    assert any(text.startswith(kernels.FAULTS[fault]) for text in said)


@pytest.mark.parametrize("kernel", kernels.RIGHT)
def test_a_right_kernel_passes_in_every_dtype(kernel):
    trials = [try_case(kernel(), case) for case in bundled(full=True)]
    assert {
        t.case.name: verdicts(t) for t in trials if t.verdict not in ("pass", "unsupported")
    } == {}
    assert len({t.case.conv.dtype for t in trials if t.verdict == "pass"}) == 4


def conv_relu(x, w, b, residual=0, **keywords):
    return F.relu(F.conv2d(x, w, b, **keywords) + residual)


def test_a_subject_that_declares_its_neighbours_gets_them_in_every_case():
    cases = [SMALL, SMALL | {"batch": 0}, SMALL | {"checks": ["second_order"], "stride": 2}]
    results = assert_conforms(
        conv_relu, like=F.conv2d, cases=cases, activation="ReLU", residual="before"
    )
    assert [(r.case["activation"], r.checks["grad_residual"].verdict) for r in results] == [
        ("relu", "pass")
    ] * 3
    with pytest.raises(AssertionError, match=r"(?s)relu is not applied.*activation='relu'"):
        assert_conforms(F.conv2d, like=F.conv2d, cases=SMALL, activation="relu")


def test_a_subject_that_declares_nothing_is_told_what_fits_and_gets_no_fused_case():
    with pytest.raises(AssertionError, match="declare activation: relu"):
        assert_conforms(conv_relu, like=F.conv2d, cases=SMALL)
    with pytest.raises(ValueError, match=r"do not meet \{activation: none}"):
        assert_conforms(F.conv2d, like=F.conv2d, cases=SMALL | {"activation": "relu"})


@needs("jax")
def test_a_jax_kernel_gets_its_bias_by_keyword_in_front_of_an_activation():
    import jax

    def fused(x, w, window_strides, padding, bias=0 * np.ones(1, np.float32)):  # noqa: B008
        return jax.nn.silu(jax.lax.conv(x, w, window_strides, padding) + bias[:, None, None])

    like = jax.lax.conv_general_dilated
    (result,) = assert_conforms(fused, like=like, cases=SMALL, activation="silu")
    assert result.checks["grad_bias"].verdict == "pass"


def test_a_sum_that_falls_short_is_not_taken_for_another_activation():
    class ShortSum(kernels.Fused):
        def backward(self, *arguments, **further):
            dx, dw, db = super().backward(*arguments, **further)
            # As much as a sigmoid's derivative would leave of it.
            return dx, dw, db * 0.105

    keys = {"input": [40, 40], "kernel": 1, "bias": True, "activation": "relu", "dtype": "bfloat16"}
    trial = try_case(ShortSum(), make_case(**keys, data="ones", cotangent="ones"))
    assert trial.checks["grad_bias"].kind == "saturated"


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh"])
def test_separable_data_tells_the_two_gelus_apart(name):
    case = make_case(**SMALL | {"in_channels": 64, "data": "separable", "activation": "gelu_tanh"})
    trial = try_case({"gelu": kernels.OtherGelu, "gelu_tanh": kernels.Fused}[name](), case)
    assert verdicts(trial)["output"] == ("fail" if name == "gelu" else "pass")
    assert verdicts(trial)["grad_input"] == "unsupported"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("activation: rellu", "expected relu, relu6"),
        ("activation: {clamp: [2, 1]}", "low must be below"),
        ("activation: {leaky_relu: .nan}", "a slope within"),
        ("residual: true", "before or after"),
        ("batch_norm: maybe", "true or false"),
        ("separate_padding: [[-3, -3]]", "crops all of an axis of 6"),
        ("separate_padding: [1, 2]", "a flat list"),
        ("state: true", "state needs a causal convolution"),
        ("sequences: [2, 3]\n    padding: causal", "add up to 5, but the input is 6 long"),
        ("sequences: [0, 6]", "each 1 or more"),
        ("checks: [second_order]\n    activation: relu", "does not go with activation"),
    ],
)
def test_a_bad_value_is_an_error_with_its_file_and_line(tmp_path, line, words):
    path = tmp_path / "a.conv.yaml"
    path.write_text(f"cases:\n  - name: a\n    input: 6\n    kernel: 3\n    {line}\n")
    with pytest.raises(InputError, match=f"a.conv.yaml:5: .*{words}"):
        load(path)


@pytest.mark.slow
def test_a_folding_fault_is_shrunk_to_a_script_that_needs_only_pytorch(tmp_path, repro):
    keys = {"op": "conv_transpose", "groups": 2, "in_channels": 4, "out_channels": 4, "name": "a"}
    keys |= {"batch_norm": True, "activation": "silu", "separate_padding": [[1, 0]]}
    write_cases(tmp_path / "a.conv.yaml", keys | {"input": 5, "kernel": 2})
    if "shows the fault" not in repro("torch", seconds=10):
        pytest.fail((tmp_path / "repro/issue.md").read_text())
    (case,) = load(tmp_path / "repro/case.conv.yaml").cases
    assert case.conv.neighbours == ("batch_norm",)
    assert "conformance" not in (tmp_path / "repro/repro.py").read_text()


def test_a_fused_kernel_in_a_worker_keeps_its_activation_while_it_is_shrunk(tmp_path, repro):
    (tmp_path / "k.py").write_text(
        "import torch.nn.functional as F\n"
        "def conv(x, w, b, residual):\n"
        "    return F.relu(F.conv1d(x, w, b)) + residual\n"
    )
    entry = {
        "function": "k.py:conv",
        "like": "F.conv1d",
        "activation": "relu",
        "residual": "before",
    }
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", "batch": 2, "input": 9, "kernel": 2})
    assert "the residual is added after the activation" in repro("mine")
    assert python("repro/repro.py", cwd=tmp_path).returncode == 1


def test_a_sum_that_stalls_is_not_taken_for_an_activation():
    case = {"in_channels": 600, "input": [4, 3], "kernel": 3, "dtype": "bfloat16", "data": "ones"}
    with pytest.raises(AssertionError, match="the sums stop at 256"):
        assert_conforms(lambda x, w: F.conv2d(x, w).clamp(max=256), like=F.conv2d, cases=case)


def test_any_branch_may_be_taken_for_a_nan_but_it_stays_in_its_sample():
    def drops_it(x, w, b):
        z = F.conv2d(x, w, b)
        return torch.where(z > 0, z, 0)

    def spreads_it(x, w, b):
        return drops_it(x, w, b) + 0 * x.sum()

    keys = {"like": F.conv2d, "activation": "relu", "cases": SMALL | {"checks": ["non_finite"]}}
    assert [result.verdict for result in assert_conforms(drops_it, **keys)] == ["pass"]
    with pytest.raises(AssertionError, match="the NaN reaches another sample"):
        assert_conforms(spreads_it, **keys)
