"""A kernel is checked as training and inference use it, and a user's layer is left as it was."""

import json

import numpy as np
import pytest
import reused_kernels as kernels
import torch
import torch.nn.functional as F
from harness import ORDINARY, PLAIN_CHECKS, TESTS, needs, python, write_cases
from reference import Reference
from torch import nn

from conformance.testing import assert_conforms

pytestmark = pytest.mark.filterwarnings("ignore")
SMALL = ORDINARY | {"kernel": 3, "bias": True}
REUSED = SMALL | {"checks": ["output", "grad_input", "grad_kernel", "grad_bias", "reuse"]}
EVERY_CHECK = SMALL | {"checks": PLAIN_CHECKS}
LIKE = nn.Conv2d(3, 4, 3)


def failure(subject, **keywords):
    with pytest.raises(AssertionError) as raised:
        assert_conforms(subject, **{"cases": REUSED} | keywords)
    return str(raised.value)


def passes(subject, **keywords):
    (result,) = assert_conforms(subject, **{"cases": EVERY_CHECK} | keywords)
    return result.checks["reuse"].verdict == "pass"


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize(
    ("layer", "step"),
    [
        (kernels.DropsBiasInEval, "under eval() and no_grad"),
        (kernels.DropsBiasWithoutGrad, "under eval() and no_grad"),
        (kernels.DoublesInInferenceMode, "under eval() and inference_mode"),
        (kernels.PacksByIdentity, "after new weights were written in place"),
        (kernels.PacksBeforeTheStep, "under eval() and no_grad"),
        (kernels.PlansOnce, "after a call with another batch or size"),
    ],
)
def test_a_wrong_layer_fails_in_the_step_that_shows_it(layer, step, built):
    text = failure(layer(3, 4, 3), like=LIKE) if built else failure(layer, like=nn.Conv2d)
    assert "1. reuse fail" in text and step in text


@pytest.mark.parametrize("layer", [kernels.DropsBiasInEval, kernels.DropsBiasWithoutGrad])
def test_an_inference_kernel_runs_in_inference_modes_alone(layer):
    assert "the bias is not added" in failure(layer, like=nn.Conv2d, forward_only=True, cases=SMALL)


def test_a_layer_that_has_gone_stale_in_the_users_hands_is_told_so():
    layer = kernels.PacksByIdentity(3, 4, 3)
    layer.key_of = lambda weight: 1
    layer(torch.ones(1, 3, 5, 5))
    assert "went on computing with the old ones" in failure(layer, like=LIKE)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (kernels.with_a_shared_workspace(), "calls on other data between"),
        (kernels.spoils_what_it_saved(), "in a second backward pass"),
        (kernels.wrong_where_it_is_recorded, "output fail"),
        (lambda x, w, b: F.conv2d(x, w, b) * (1 + (not torch.is_grad_enabled())), "under no_grad"),
    ],
)
def test_a_wrong_function_fails(function, words):
    assert words in failure(function, like=F.conv2d)


@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_run_in_a_narrow_scope_has_the_check(quick):
    scope = {"kernel": 3, "dtype": "float32", "batch": 2, "input": 6, "in_channels": 3}
    subject = kernels.with_a_shared_workspace()
    assert "reuse fail" in failure(subject, like=F.conv2d, scope=scope, cases=None, quick=quick)


@pytest.mark.parametrize("forward_only", [False, True])
@pytest.mark.parametrize(
    "kind",
    [
        kernels.PacksByVersion,
        kernels.PacksAfterEval,
        kernels.PacksAfterEachEval,
        kernels.CannotBeCopied,
    ],
)
def test_a_right_layer_passes_and_computes_what_it_did_before(kind, forward_only):
    assert passes(kind, like=nn.Conv2d, forward_only=forward_only)
    layer, x = kind(3, 4, 3).eval(), torch.randn(2, 3, 5, 5)
    expected = F.conv2d(x, layer.weight, layer.bias)
    if kind is not kernels.PacksAfterEval:
        layer(x)
    assert passes(layer, like=LIKE, forward_only=forward_only)
    assert not layer.training and layer.weight.grad is None
    assert torch.equal(layer(x), expected)


def test_a_layer_may_insist_on_inference_and_pack_as_it_loads():
    assert passes(kernels.PacksAsItLoads, like=nn.Conv2d, forward_only=True)
    assert passes(kernels.PacksAsItLoads(3, 4, 3), like=LIKE, forward_only=True)


def test_a_hook_on_a_parameter_is_part_of_the_layer():
    layer = nn.Conv2d(3, 4, 3)
    layer.weight.register_hook(torch.neg)
    assert "scaled by -1" in failure(layer, like=LIKE)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_function_passes(reentrant):
    checks = ["output", "grad_input", "grad_kernel", "per_sample", "ensemble", "reuse"]
    assert passes(kernels.checkpointed(reentrant), like=F.conv2d, cases=SMALL | {"checks": checks})


def test_scripted_traced_and_lazy_layers_pass():
    assert passes(torch.jit.script(nn.Conv2d(3, 4, 3)), like=LIKE)
    assert passes(torch.jit.trace(nn.Conv2d(3, 4, 3), torch.ones(1, 3, 5, 5)), like=LIKE)
    assert passes(nn.LazyConv2d, like=nn.Conv2d)


def test_a_limit_of_ours_is_an_error_of_the_call():
    with pytest.raises(ValueError, match="lazy and has no weights yet"):
        assert_conforms(nn.LazyConv2d(4, 3), like=LIKE)
    packed = kernels.PacksAfterEval(3, 4, 3).eval()
    packed(torch.ones(1, 3, 5, 5))
    with pytest.raises(ValueError, match=r"cannot be checked: .* packed earlier"):
        assert_conforms(packed, like=LIKE, cases=SMALL, forward_only=True)


def test_an_adapter_that_packs_by_address_fails():
    class Packs(Reference):
        key = None

        def y(self, conv, x, w, b):
            if self.key is not w:
                self.key, self.packed = w, w.copy()
            return super().y(conv, x, self.packed, b)

    assert "after new weights were written in place" in failure(Packs())
    assert passes(Reference())


def test_repro_writes_a_script_for_a_step(tmp_path, repro):
    (tmp_path / "k.py").write_text(
        f"import sys; sys.path.append({str(TESTS / 'kernels')!r})\n"
        "from reused_kernels import PlansOnce\n"
    )
    entry = {"function": "k.py:PlansOnce", "like": "nn.Conv2d"}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))
    write_cases(tmp_path / "a.conv.yaml", REUSED | {"name": "a"})
    assert "repro.py shows the fault" in repro("mine")


@needs("jax")
def test_in_jax():
    import jax
    import usual_ops

    def plain(x, w):
        return jax.lax.conv(x, w, (1, 1), "VALID")

    def op(forward, backward):
        made = jax.custom_vjp(plain)
        made.defvjp(forward, lambda saved, dy: tuple(backward(*saved, dy)))
        return lambda x, w: made(x, w)

    workspace = {}

    def keeping(x, w):
        workspace["x"] = np.array(x)
        return usual_ops.numpy_forward(x, w)

    def from_the_workspace(x, w, y, dy):
        return usual_ops.numpy_backward(workspace["x"], w, dy)

    def forward(x, w):
        y = jax.pure_callback(keeping, usual_ops.output_of(x, w), x, w)
        return y, (x, w, y)

    # The backward pass takes y, so that the compiler keeps the forward pass.
    shared = op(
        forward, lambda x, w, y, dy: jax.pure_callback(from_the_workspace, [x, w], x, w, y, dy)
    )
    off_in_training = op(lambda x, w: (plain(x, w) + 1, (x, w)), usual_ops.jax_backward)
    like = jax.lax.conv_general_dilated
    assert "calls on other data" in failure(shared, like=like)
    assert "reuse fail" in failure(off_in_training, like=like)
    assert passes(op(lambda x, w: (plain(x, w), (x, w)), usual_ops.jax_backward), like=like)


@needs("tensorflow")
def test_in_tensorflow():
    import tensorflow as tf

    workspace, plain = {}, {"strides": [1] * 4, "padding": "VALID"}

    @tf.custom_gradient
    def shared(x, w):
        workspace["x"] = x
        return tf.nn.conv2d(x, w, **plain), lambda dy: (
            tf.raw_ops.Conv2DBackpropInput(input_sizes=x.shape, filter=w, out_backprop=dy, **plain),
            tf.raw_ops.Conv2DBackpropFilter(
                input=workspace["x"], filter_sizes=w.shape, out_backprop=dy, **plain
            ),
        )

    def packs(x, w):
        if workspace.get("key") is not w:
            workspace.update(key=w, packed=tf.identity(w))
        return tf.nn.conv2d(x, w + tf.stop_gradient(workspace["packed"] - w), **plain)

    assert "calls on other data" in failure(lambda x, w: shared(x, w), like=tf.nn.conv2d)
    assert "written in place" in failure(packs, like=tf.nn.conv2d)
    assert "traced with unknown sizes" in failure(
        lambda x, w: tf.nn.conv2d(x, w, **plain) * (1 if x.shape[0] else 2), like=tf.nn.conv2d
    )
    assert passes(tf.nn.conv2d, like=tf.nn.conv2d, cases=REUSED)


@pytest.mark.parametrize(
    "backend",
    ["tensorflow", *(pytest.param(name, marks=pytest.mark.slow) for name in ("jax", "torch"))],
)
@needs("keras")
def test_in_keras(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", backend)
    done = python(TESTS / "kernels/reused_keras_layers.py", cwd=tmp_path)
    assert done.returncode == 0, done.output


def test_an_inference_path_that_returns_one_buffer_again_fails():
    torch = pytest.importorskip("torch")

    class Static(torch.nn.Conv2d):
        out = None

        def forward(self, x):
            y = super().forward(x)
            if self.training or torch.is_grad_enabled():
                return y
            fits = self.out is not None and self.out.shape == y.shape
            self.out = self.out.copy_(y) if fits else y
            return self.out

    case = {"input": [5, 4], "kernel": 3, "checks": ["output", "grad_kernel", "reuse"]}
    with pytest.raises(AssertionError, match="calls disturb each other"):
        assert_conforms(Static, like=torch.nn.Conv2d, cases=case)


@pytest.mark.parametrize("width", range(17, 23))
def test_a_layer_is_not_reused_on_a_size_that_needs_other_padding(width):
    keys = {"input": [21, width], "kernel": 2, "stride": 3, "dilation": [1, 2]}
    case = REUSED | keys | {"padding": "same_lower"}
    results = assert_conforms(nn.Conv2d, like=nn.Conv2d, cases=[case, REUSED])
    assert {result.verdict for result in results} <= {"pass", "unsupported"}
