"""The neighbours in Keras: its layers' `activation=` where that can be, and else its ops."""

from __future__ import annotations

from typing import ClassVar

import keras

from conformance import Conv
from conformance.model.conv import NORM_EPSILON

from ..base.fusers import Fuser
from ..tensorflow.fusers import require_single_slope

_NAMES: dict[tuple[str, tuple[float, ...]], str] = {
    **{(name, ()): name for name in ("relu", "relu6", "silu", "gelu", "tanh", "sigmoid")},
    ("hardswish", ()): "hard_silu",
    ("leaky_relu", (0.2,)): "leaky_relu",
}


def layer_activation(conv: Conv) -> str | None:
    """The name by which the layer itself applies the case's activation, if it can."""
    adjacent = not (conv.batch_norm or conv.residual == "before")
    return _NAMES.get((str(conv.activation), conv.activation_parameters)) if adjacent else None


class KerasFuser(Fuser):
    activations: ClassVar = {
        **{name: f"keras.ops.{theirs}(y)" for (name, _), theirs in _NAMES.items()},
        "leaky_relu": "keras.ops.leaky_relu(y, {})",
        "clamp": "keras.ops.clip(y, {}, {})",
        "gelu": "keras.ops.gelu(y, approximate=False)",
        "gelu_tanh": "keras.ops.gelu(y, approximate=True)",
    }

    def variants(self) -> list[str]:
        name = layer_activation(self.conv)
        return [f"activation={name!r}" if name else ""]

    def activated(self) -> list[str]:
        if keras.backend.backend() == "tensorflow":
            require_single_slope(self.conv)
        return [] if layer_activation(self.conv) else super().activated()

    def padded(self) -> list[str]:
        return self.padded_by("keras.ops.pad")

    def normed(self) -> list[str]:
        axis = self.adapter.layouts(self.conv).data.index("C")
        statistics = f"norm[2], norm[3], {axis}, norm[1], norm[0], {NORM_EPSILON}"
        return [f"y = keras.ops.batch_normalization(y, {statistics})"]
