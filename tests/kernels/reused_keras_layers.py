"""Checks Keras layers that keep something between calls, on the backend of KERAS_BACKEND."""

import keras
import numpy as np
import pytest

from conformance.testing import assert_conforms

CASE = {"batch": 2, "in_channels": 3, "out_channels": 4, "input": [7, 6], "kernel": 3, "bias": True}
REUSED = CASE | {"checks": ["output", "grad_input", "grad_kernel", "grad_bias", "reuse"]}
LIKE = keras.layers.Conv2D


class Layer(LIKE):
    packed = None

    def convolved(self, x, kernel):
        return self.convolution_op(x, kernel) + self.bias


class DropsBias(Layer):
    def call(self, x, training=None):
        return self.convolved(x, self.kernel) - (0 if training else self.bias)


class WrongInTraining(Layer):
    def call(self, x, training=None):
        return self.convolved(x, self.kernel * (2 if training else 1))


class PacksOnce(Layer):
    def call(self, x):
        if self.packed is None:
            self.packed = keras.ops.stop_gradient(self.kernel * 1)
        return self.convolved(x, self.kernel + keras.ops.stop_gradient(self.packed - self.kernel))


class PacksForInference(Layer):
    def call(self, x, training=None):
        if training or self.packed is None:
            self.packed = None if training else self.kernel * 1
        return self.convolved(x, self.kernel if training else self.packed)


def main():
    with pytest.raises(AssertionError, match="under training=False"):
        assert_conforms(DropsBias, like=LIKE, cases=REUSED)
    with pytest.raises(AssertionError, match="the bias is not added"):
        assert_conforms(DropsBias, like=LIKE, cases=CASE, forward_only=True)
    with pytest.raises(AssertionError, match="grad_input"):
        assert_conforms(WrongInTraining, like=LIKE, cases=CASE)
    with pytest.raises(AssertionError, match="written in place"):
        assert_conforms(PacksOnce, like=LIKE, cases=REUSED)
    layer, x = PacksForInference(4, 3), np.ones((1, 5, 5, 3), "float32")
    layer.build(x.shape)
    expected = keras.ops.convert_to_numpy(layer(x, training=True))
    for subject, like in (PacksForInference, LIKE), (layer, LIKE(4, 3)):
        for forward_only in False, True:
            (result,) = assert_conforms(subject, like=like, cases=REUSED, forward_only=forward_only)
            assert result.checks["reuse"].verdict == "pass"
    assert np.array_equal(keras.ops.convert_to_numpy(layer(x)), expected)


if __name__ == "__main__":
    main()
