"""Right kernels pass, however they are wrapped and in whatever mode the processor is."""

import pytest
import torch
import torch.nn.functional as F
import usual_ops
from harness import ORDINARY, PLAIN_CHECKS

from conformance.testing import assert_conforms

pytestmark = pytest.mark.filterwarnings("ignore")
EVERY_CHECK = {**ORDINARY, "checks": PLAIN_CHECKS, "matrix": {"bias": [True, False]}}
LIKES = {
    "torch.nn.functional.conv2d": usual_ops.TORCH,
    "jax.lax.conv_general_dilated": usual_ops.JAX,
    "tf.nn.conv2d": usual_ops.TENSORFLOW,
}


@pytest.mark.parametrize(("like", "name"), [(like, n) for like in LIKES for n in LIKES[like]])
def test_a_derivative_with_no_rule_is_unsupported(like, name):
    cases = EVERY_CHECK if "torch" in like else EVERY_CHECK | {"matrix": {"bias": [True]}}
    for result in assert_conforms(LIKES[like][name], like=like, cases=cases):
        further = "pass" if name == "raw ops" else "unsupported"
        assert result.checks["grad_kernel"].verdict == "pass"
        assert {result.checks[n].verdict for n in ("forward_mode", "second_order")} == {further}


def test_silent_zeros_in_forward_mode_are_called_that():
    result = assert_conforms(usual_ops.TORCH["custom_op"], like=F.conv2d, cases=EVERY_CHECK)[0]
    assert "PyTorch silently gives zeros" in result.checks["forward_mode"].detail


def test_a_rule_that_is_there_and_wrong_still_fails():
    def backward(ctx, dy):
        x, w = ctx.saved_tensors
        return usual_ops.torch_backward(x.detach(), w, dy)

    op = usual_ops.with_bias(usual_ops.function(backward))
    with pytest.raises(AssertionError, match="second_order fail"):
        assert_conforms(op, like=F.conv2d, cases=EVERY_CHECK)


def test_flushing_subnormals_accuses_nobody():
    # The last row of the input gradient has no term, and so a bound of 0.
    cases = {**ORDINARY, "stride": 3, "matrix": {"dtype": ["float32", "float64"]}}
    assert torch.set_flush_denormal(True)
    try:
        assert_conforms(
            lambda x, w, b, stride: F.conv2d(x, w, b, stride), like=F.conv2d, cases=cases
        )
    finally:
        torch.set_flush_denormal(False)
