"""Wrong kernels that blind data or a skipped check would let through, and right ones."""

import copy
from dataclasses import replace
from functools import partial

import causal_kernels
import fused_kernels
import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import usual_ops
from conformance.backends.torch.adapter import TorchAdapter
from harness import BUILT_IN, ORDINARY, cli, make_case, needs, try_case, write_cases
from nights import result, write_night
from reference import Reference
from torch import nn

from conformance.judging.records import CheckRecord
from conformance.report.publish import publish
from conformance.running.instruction_caps import capped
from conformance.running.machine import Machine
from conformance.running.processes.in_process import InProcess
from conformance.testing import assert_conforms, session

pytestmark = pytest.mark.filterwarnings("ignore")
NARROW = {"kernel": 3, "dtype": "float32", "stride": 1, "dilation": 1, "groups": 1}
CAUSAL = {"in_channels": 8, "groups": "depthwise", "kernel": 4, "padding": "causal", "input": 12}


def failure(subject, **keywords):
    with pytest.raises(AssertionError) as raised:
        assert_conforms(subject, **keywords)
    return str(raised.value)


def as_if_dense(tensor):
    dense = torch.empty_like(tensor)
    room = tensor.untyped_storage().nbytes() // tensor.itemsize - tensor.storage_offset()
    return tensor.as_strided(tensor.shape, dense.stride()) if room >= tensor.numel() else tensor


# Blind data and cases


class Exponential(torch.autograd.Function):
    """SiLU whose value is right everywhere, and whose gradient overflows far below 0."""

    @staticmethod
    def forward(ctx, z):
        ctx.save_for_backward(z)
        return F.silu(z)

    @staticmethod
    def backward(ctx, dy):
        (z,) = ctx.saved_tensors
        e = torch.exp(-z)
        return dy * (1 + e + z * e) / (1 + e) ** 2


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("name", "function", "check"),
    [
        ("tanh", lambda z: (torch.exp(2 * z) - 1) / (torch.exp(2 * z) + 1), "output"),
        ("silu", Exponential.apply, "grad_input"),
        ("hardswish", lambda z: F.hardswish(z.clamp(max=20)), "output"),
    ],
)
def test_data_reaches_the_tails_of_an_activation(name, function, check, dtype):
    keywords = {"like": F.conv2d, "activation": name, "cases": ORDINARY | {"dtype": dtype}}
    assert check in failure(lambda x, w, b: function(F.conv2d(x, w, b)), **keywords)
    assert_conforms(lambda x, w, b: fused_kernels.FUNCTIONS[name](F.conv2d(x, w, b)), **keywords)


def test_a_rounding_of_the_norm_at_a_kink_passes():
    class Approximates(fused_kernels.Fused):
        def normed(self, conv, x, w, b, norm):
            weight, shift, mean, variance = (row[:, None, None] for row in norm)
            scale = weight * (variance + 0.25).rsqrt() * (1 - 2**-23)
            return self.linear(conv, x, w, b) * scale + (shift - mean * scale)

    keys = ORDINARY | {"batch": 8, "batch_norm": True, "activation": "relu6", "bias": True}
    assert try_case(Approximates(), make_case(**keys)).verdict == "pass"


def test_a_diagnosis_does_not_name_the_activation_by_another_name():
    class Leaks(fused_kernels.Fused):
        def activated(self, conv, z):
            return F.relu6(z) + 1e-7 * (z == 0)

    record = try_case(Leaks(), make_case(**ORDINARY, activation="relu6")).checks["output"]
    assert record.verdict == "fail" and "clamp" not in (record.diagnosis or "")


def test_a_residual_is_a_view_in_some_cases():
    def block(x, w, b, residual):
        return F.conv2d(x, w, b) + as_if_dense(residual)

    assert "residual" in failure(block, like=F.conv2d, residual="after", scope=NARROW, quick=True)


@pytest.mark.parametrize("like", ["causal_conv1d_fn", "fla.causal_conv1d"])
@pytest.mark.slow
def test_a_state_is_a_view_in_some_cases(like):
    class Dense(causal_kernels.Causal):
        def compute(self, x, w, b, state, *others):
            if state is not None and not state.is_contiguous() and state.stride(-1) == 2:
                state = state.flip(-1)
            if state is not None and state.stride(1) == 1 and state.stride(2) != state.shape[1]:
                state = state.flip(1)
            return super().compute(x, w, b, state, *others)

    function = Dense().fla if "fla" in like else Dense().causal_conv1d_fn
    assert " state" in failure(function, like=like, scope={"state": True}, quick=True)


def test_the_rows_of_seq_idx_differ():
    cases = CAUSAL | {"batch": 2, "sequences": [5, 7]}
    keywords = {"like": "causal_conv1d_fn", "cases": cases}
    assert "output" in failure(causal_kernels.ReadsOneRow().causal_conv1d_fn, **keywords)
    assert_conforms(causal_kernels.Causal().causal_conv1d_fn, **keywords)


@pytest.mark.parametrize("dtype", [None, pytest.param(torch.float32, marks=pytest.mark.slow)])
def test_a_function_gets_autocast_although_its_scope_does_not_name_it(dtype):
    def doubles(x, w, b):
        y = F.conv2d(x, w, b) * (2 if torch.is_autocast_enabled("cpu") else 1)
        return y.to(dtype or y.dtype)

    assert "autocast to" in failure(doubles, like=F.conv2d, scope=NARROW, quick=True)


def test_every_value_that_a_scope_names_is_met_or_the_call_says_why_not():
    class Same(nn.Conv2d):
        def __init__(self, inputs, outputs, size, stride, padding, bias):
            super().__init__(inputs, outputs, size, stride, bias=bias)

        def forward(self, x):
            axes = zip(x.shape[:1:-1], self.stride[::-1], strict=True)
            totals = [max((-(-n // s) - 1) * s + 3 - n, 0) for n, s in axes]
            return super().forward(F.pad(x, [n for t in totals for n in (t // 2, t - t // 2)]))

    scope = NARROW | {"padding_style": "same", "stride": [1, 2], "batch": 1, "autocast": "none"}
    keywords = {"like": nn.Conv2d, "quick": True}
    results = assert_conforms(Same, scope=scope, **keywords)
    assert sum(r.verdict == "pass" and 2 in r.case["stride"] for r in results) >= 30
    with pytest.raises(ValueError, match=r"no case with {stride: 2} .*not supported for strided"):
        assert_conforms(nn.Conv2d, scope=scope, **keywords)
    with pytest.raises(ValueError, match=r"no case can meet {in_channels: 4} with {groups: .3.}"):
        assert_conforms(F.conv2d, like=F.conv2d, scope={"in_channels": 4, "groups": [1, 3]})


def test_an_adapter_with_two_gradients_has_them_compared_in_most_cases():
    class Weights(Reference):
        gradients = ("kernel", "bias")

    results = assert_conforms(Weights(), quick=True)
    assert (
        sum(
            bool(r.checks.get("grad_kernel", CheckRecord(verdict="pass")).elements) for r in results
        )
        >= 120
    )


# Skipped or excused checks


def test_a_backward_pass_that_is_differentiable_in_part_fails():
    def backward(ctx, dy):
        dx, dw = usual_ops.torch_backward(*ctx.saved_tensors, dy)
        return dx.detach(), dw

    op = usual_ops.with_bias(usual_ops.function(backward))
    cases = ORDINARY | {"checks": ["output", "second_order"]}
    assert "second_order fail" in failure(op, like=F.conv2d, cases=cases)


@needs("tensorflow", "jax")
def test_it_fails_in_tensorflow_and_jax_too():
    import jax
    import tensorflow as tf

    plain = {"strides": [1] * 4, "padding": "VALID"}

    @tf.custom_gradient
    def op(x, w):
        return tf.nn.conv2d(x, w, **plain), lambda dy: (
            tf.stop_gradient(tf.compat.v1.nn.conv2d_backprop_input(x.shape, w, dy, **plain)),
            tf.compat.v1.nn.conv2d_backprop_filter(x, w.shape, dy, **plain),
        )

    def backward(x, w, dy):
        dx, dw = usual_ops.jax_backward(x, w, dy)
        return jax.lax.stop_gradient(dx), dw

    in_jax = usual_ops.custom_vjp(lambda x, w: jax.lax.conv(x, w, (1, 1), "VALID"), backward)
    cases = ORDINARY | {"checks": ["output", "second_order"]}
    for like, function in (tf.nn.conv2d, op), (jax.lax.conv_general_dilated, in_jax):
        text = failure(lambda x, w, function=function: function(x, w), like=like, cases=cases)
        assert "second_order fail" in text


def test_a_declared_precision_does_not_excuse_a_narrower_dtype():
    class Narrow(Reference):
        def forward(self, conv, x, w, b):
            return super().forward(conv, x, w, b).astype(ml_dtypes.bfloat16)

    keywords = {"precision": "bfloat16", "cases": ORDINARY}
    assert "returned bfloat16, expected float32" in failure(Narrow(), **keywords)
    text = failure(lambda x, w, b: F.conv2d(x, w, b).bfloat16(), like=F.conv2d, **keywords)
    assert "returned torch.bfloat16 for float32" in text
    assert_conforms(Narrow(), cases=ORDINARY | {"dtype": "bfloat16"})


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("unsupported", "crash", 1),
        (None, "fail", 1),
        ("fail", "crash", 1),
        ("crash", "fail", 0),
        ("fail", "unsupported", 0),
        (None, "unsupported", 0),
    ],
)
def test_getting_worse_in_any_way_is_a_regression(old, new, status, tmp_path):
    def night(date, verdict):
        changed = result("a")
        del changed.checks["grad_kernel"]
        if verdict:
            changed.checks["grad_kernel"], changed.verdict = CheckRecord(verdict=verdict), verdict
        return write_night(tmp_path / date, date, [changed, result("b", seed=1)])

    before, now = night("2026-03-01", old), night("2026-03-02", new)
    assert publish([now], tmp_path / "out", before, None) == status


def test_a_known_issue_goes_by_the_instructions_in_use():
    flags = frozenset({"sse4_1", "avx", "avx2", "avx512f", "avx512_bf16", "amx_bf16"})
    machine = Machine("Linux x86_64", "Xeon", flags)

    def left(is_xla=False, **env):
        return capped(machine, env, is_xla).flags

    assert left() == left(ONEDNN_MAX_CPU_ISA="ALL") == left(True, DNNL_MAX_CPU_ISA="AVX2") == flags
    assert left(ONEDNN_MAX_CPU_ISA="avx512_core_bf16") == flags - {"amx_bf16"}
    assert left(DNNL_MAX_CPU_ISA="AVX2") == {"sse4_1", "avx", "avx2"}
    assert left(True, XLA_FLAGS="--xla_cpu_max_isa=SSE4_2") == {"sse4_1"}


# A second fault


def test_failures_with_different_diagnoses_are_different_groups():
    class TwoFaults(Reference):
        def dw(self, conv, x, w, dy):
            right = super().dw(replace(conv, padding_mode="zeros"), x, w, dy)
            return np.sin(right) if conv.layout == "channels_last" else right

    matrix = {"layout": ["native", "channels_last"], "padding_mode": ["zeros", "reflect"]}
    text = failure(
        TwoFaults(), cases=ORDINARY | {"padding": 1, "matrix": matrix | {"stride": [1, 2]}}
    )
    assert "in 2 groups" in text and text.count("padding_mode is ignored") == 1


# Right kernels


def test_a_kernel_of_zeros_does_not_resemble_a_fault_of_the_kernel_gradient():
    keys = {"batch": 2, "out_channels": 17, "input": [6, 32], "kernel": 1, "stride": 2}

    def zeros(x, w, b, stride):
        return 0 * torch.einsum("nchw,oc->nohw", x[:, :, ::2, ::2], w[:, :, 0, 0])

    assert "known fault" not in failure(
        zeros, like=F.conv2d, cases=keys | {"kernel_layout": "OHWI"}
    )


def test_a_causal_function_with_kwargs_gets_what_it_looks_up_or_passes_on():
    right = causal_kernels.Causal().causal_conv1d_fn

    def reads_another(x, weight, bias=None, activation=None, **kwargs):
        assert not kwargs.get("validate")
        return right(x, weight, bias, activation=activation)

    def passes_on(*arguments, **kwargs):
        return right(*arguments, **kwargs)

    cases = [CAUSAL, CAUSAL | {"state": True}, CAUSAL | {"residual": "after"}]
    for function, count in (reads_another, 1), (passes_on, 2):
        assert len(assert_conforms(function, like="causal_conv1d_fn", cases=cases)) == count


def test_a_function_may_refuse_what_causal_conv1d_refuses():
    def strict(x, weight, bias=None, seq_idx=None, initial_states=None, return_final_states=False):
        x = x if 1 in x.stride()[1:] else x.contiguous()
        last = x.stride(1) == 1 and x.stride(2) > 1
        stateful = seq_idx is not None or initial_states is not None or return_final_states
        if (stateful and not last) or (
            last and (x.shape[1] % 8 or x.stride(0) % 8 or x.stride(2) % 8)
        ):
            raise RuntimeError("not supported")
        return causal_kernels.Causal().causal_conv1d_fn(
            x, weight, bias, seq_idx, initial_states, return_final_states
        )

    results = assert_conforms(strict, like="causal_conv1d_fn", quick=True)
    assert sum(r.verdict == "pass" and "state" in r.case for r in results) >= 3


def test_the_switches_of_tf32_work_beside_the_new_ones_and_are_put_back(request):
    owners = torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul
    for owner, precision in zip(owners, ["ieee", "tf32", "tf32"], strict=True):
        request.addfinalizer(partial(setattr, owner, "fp32_precision", owner.fp32_precision))
        owner.fp32_precision = precision
    seen = set()

    class Looks(TorchAdapter):
        def convolve(self, conv, x, w, b):
            seen.update(owner.fp32_precision for owner in owners)
            seen.update([torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32])
            return super().convolve(conv, x, w, b)

    assert_conforms(Looks({"tf32": False}), cases=ORDINARY)
    assert seen == {"ieee", False}
    assert [owner.fp32_precision for owner in owners] == ["ieee", "tf32", "tf32"]


def test_determinism_is_put_back_with_its_warn_only():
    torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with TorchAdapter().determinism():
            assert not torch.is_deterministic_algorithms_warn_only_enabled()
        assert torch.is_deterministic_algorithms_warn_only_enabled()
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_subject_on_cuda_gets_the_settings_of_the_cuda_backend():
    about = copy.copy(InProcess(TorchAdapter()).info)
    about.device, built_in = "cuda:0", BUILT_IN.backend("torch-cuda")
    backend = session._with_settings_of_device(
        replace(built_in, env={}, fast_algorithms=None), about
    )
    assert (backend.env, backend.fast_algorithms) == (built_in.env, built_in.fast_algorithms)


def test_a_framework_that_fails_on_an_unpublished_processor_is_called_that(tmp_path):
    keys = {"dtype": "float16", "batch": 2500, "input": [1, 1], "kernel": 1, "data": "ones"}
    write_cases(tmp_path / "a.conv.yaml", keys | {"name": "sums", "cotangent": "ones"})
    (tmp_path / "sitecustomize.py").write_text(
        "import conformance.running.machine as m\nm.Machine.vector_extensions = ['avx1024']\n"
    )
    arguments = "run", "a.conv.yaml", "--backend", "torch-no-onednn", "--no-known-issues"
    done = cli(*arguments, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)})
    assert "may be a new fault of the framework" in done.output
    assert "conv-conformance repro a.conv.yaml --backend torch-no-onednn -k sums" in done.output
