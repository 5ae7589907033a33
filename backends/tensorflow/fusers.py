"""The neighbours in TensorFlow, in one tf.function, so that its graph optimiser may fuse them."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from conformance import Conv, Unsupported
from conformance.model.conv import NORM_EPSILON

from ..base.fusers import Fuser


class TensorFlowFuser(Fuser):
    activations: ClassVar = {
        "relu": "tf.nn.relu(y)",
        "relu6": "tf.nn.relu6(y)",
        "leaky_relu": "tf.nn.leaky_relu(y, {})",
        "clamp": "tf.clip_by_value(y, {}, {})",
        "hardswish": "y * tf.nn.relu6(y + 3) / 6",
        "silu": "tf.nn.silu(y)",
        "gelu": "tf.nn.gelu(y)",
        "gelu_tanh": "tf.nn.gelu(y, approximate=True)",
        "tanh": "tf.tanh(y)",
        "sigmoid": "tf.sigmoid(y)",
    }

    def definition(self, operation: str) -> list[str]:
        require_single_slope(self.conv)
        return [*super().definition(operation), "fused = tf.function(fused, autograph=False)"]

    def padded(self) -> list[str]:
        return self.padded_by("tf.pad")

    def normed(self) -> list[str]:
        """The optimiser knows the fused op, which is for images and has float32 statistics."""
        if self.conv.rank == 2 and self.conv.dtype == "float32":
            layout = self.adapter.layouts(self.conv).data
            options = f"{NORM_EPSILON}, {layout!r}, is_training=False"
            return [f"y = tf.compat.v1.nn.fused_batch_norm(y, *tf.unstack(norm), {options})[0]"]
        call = f"tf.nn.batch_normalization(y, mean, variance, shift, weight, {NORM_EPSILON})"
        return [self.norm_rows("tf.reshape"), f"y = {call}"]


def require_single_slope(conv: Conv) -> None:
    """The op has its slope as an attribute of the type float."""
    if conv.activation == "leaky_relu" and conv.dtype == "float64":
        (slope,) = conv.activation_parameters
        if float(np.float32(slope)) != slope:
            raise Unsupported(f"TensorFlow holds the slope in float32, which has no {slope}")
