"""What a framework computes under another spelling is checked, and nothing else passes for it."""

from dataclasses import replace

import numpy as np
import pytest
from harness import BUILT_IN, ORDINARY, backend_params, make_case, needs, verdicts
from hypothesis import assume, given
from hypothesis import strategies as st

from conformance.model.geometry import same_windows, without_negative_ends
from conformance.oracle.definition import forward
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import Runner, Settings

TRANSPOSED = {"op": "conv_transpose", "kernel": 3}
EXTENDED = {**TRANSPOSED, "stride": 3, "padding": [[0, -1], [0, -1]]}
ONE_AXIS = {"input": [7], "kernel": 2}
COMPUTED = {
    "torch": [{**ONE_AXIS, "padding": [[0, 1]]}, {**ONE_AXIS, "stride": 3, "padding": [[1, 0]]}],
    "tensorflow": [EXTENDED, {**TRANSPOSED, "input": [5], "stride": 2, "padding": 1}],
    "tensorflow-convolution": [{"dilation": 2}, {**ONE_AXIS, "dilation": 3, "padding": "same"}],
    "tensorflow-xla": [{**TRANSPOSED, "in_channels": 6, "groups": 2}],
    "keras-jax": [
        {**ONE_AXIS, "groups": "depthwise", "out_channels": 6, "padding": "causal"},
        {**TRANSPOSED, "stride": 2, "padding": 1},
        EXTENDED,
    ],
    "mlx": [{**TRANSPOSED, "padding": [[0, 1], [2, 0]]}],
    "paddle": [{"checks": ["forward_mode"]}, {"padding": 1, "padding_mode": "reflect"}, EXTENDED],
    "onnxruntime": [EXTENDED],
}


def start(name, **options):
    backend = BUILT_IN.backend(name)
    return Runner(replace(backend, options={**backend.options, **options}), (), Settings())


@pytest.mark.parametrize("name", backend_params(*COMPUTED))
def test_what_the_framework_computes_is_not_skipped(name):
    with start(name) as runner:
        for keys in COMPUTED[name]:
            assert runner.attempt(make_case(**ORDINARY | keys)).verdict == "pass", keys


@given(st.booleans(), st.integers(1, 4), st.integers(1, 4), *[st.integers(-2, 3)] * 3)
def test_an_equivalent_padding_gives_the_same_values(transposed, kernel, stride, before, one, two):
    keys = {"op": "conv_transpose" if transposed else "conv", "input": [9], "kernel": kernel}
    conv = make_case(**keys, stride=stride, padding=[[before, one]]).conv
    assume(0 not in conv.output)
    x, w = np.arange(1.0, 10).reshape(1, 1, -1), np.arange(1.0, kernel + 1).reshape(1, 1, -1)
    y = forward(conv, x, w)
    assert np.array_equal(forward(without_negative_ends(conv), x, w), y)
    other = make_case(**keys, stride=stride, padding=[[before, two]]).conv
    assert same_windows(conv, other.padding) == np.array_equal(forward(other, x, w), y)


@pytest.mark.parametrize(
    ("name", "options", "text"),
    [
        pytest.param("tensorflow", {"device": "gpu"}, "lie on the cpu", marks=needs("tensorflow")),
        pytest.param("torch", {"devcie": "cuda"}, "unknown option 'devcie'", marks=needs("torch")),
        pytest.param(
            "onnxruntime",
            {"provider": "CUDAExecutionProvider"},
            "has no CUDAExecutionProvider",
            marks=needs("onnxruntime"),
        ),
    ],
)
def test_a_device_that_is_not_used_stops_the_backend(name, options, text, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(CannotStart, match=text):
        start(name, **options)


SUBCLASSES = """
import tensorflow as tf
from conformance.backends.tensorflow.adapter import TensorFlowAdapter
from conformance.backends.base.calls import X, Call
class ReturnsItsInput(TensorFlowAdapter):
    def call(self, conv):
        return Call("tf.identity", X)
"""


@needs("tensorflow")
def test_an_error_of_the_bias_add_is_no_refusal(tmp_path):
    (tmp_path / "own.py").write_text(SUBCLASSES)
    with start(f"{tmp_path}/own.py:ReturnsItsInput") as runner:
        trial = runner.attempt(make_case(input=[2, 2], kernel=3, out_channels=2, bias=True))
    assert verdicts(trial) == {"shape": "fail", "output": "fail"}
