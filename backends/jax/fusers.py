"""The neighbours in JAX. They are compiled in one function with the convolution."""

from __future__ import annotations

from typing import ClassVar

from conformance.model.conv import NORM_EPSILON

from ..base.fusers import Fuser


class JaxFuser(Fuser):
    activations: ClassVar = {
        "relu": "jax.nn.relu(y)",
        "relu6": "jax.nn.relu6(y)",
        "leaky_relu": "jax.nn.leaky_relu(y, {})",
        "clamp": "jnp.clip(y, {}, {})",
        "hardswish": "jax.nn.hard_swish(y)",
        "silu": "jax.nn.silu(y)",
        "gelu": "jax.nn.gelu(y, approximate=False)",
        "gelu_tanh": "jax.nn.gelu(y, approximate=True)",
        "tanh": "jnp.tanh(y)",
        "sigmoid": "jax.nn.sigmoid(y)",
    }

    def padded(self) -> list[str]:
        return [f"x = lax.pad(x, jnp.zeros((), x.dtype), {[(*p, 0) for p in self.amounts()]})"]

    def normed(self) -> list[str]:
        scale = f"lax.rsqrt(variance + {NORM_EPSILON}) * weight"
        return [self.norm_rows("jnp.reshape"), f"y = (y - mean) * ({scale}) + shift"]
