"""The tensors that the package causal-conv1d refuses, by its csrc/causal_conv1d.cpp."""

from __future__ import annotations

from typing import Any, Mapping

from conformance import Conv

_VECTOR = 8


def limit_broken(conv: Conv, tensors: Mapping[str, Any], is_step: bool) -> str | None:
    """`tensors` go by role."""
    x, bias, state = tensors["input"], tensors["bias"], tensors.get("state")
    if is_step:
        return "a dense bias" if bias is not None and bias.stride(0) != 1 else None
    if not _has_channels_last(x):
        stateful = conv.state or conv.final_state or conv.sequences
        return "channels last for a state or seq_idx" if stateful else None
    dy = tensors.get("cotangent")
    # Any other cotangent is copied.
    kept = [x, dy] if dy is not None and dy.stride(1) == 1 else [x]
    if any(n % _VECTOR for one in kept for n in (one.shape[1], one.stride(0), one.stride(2))):
        return f"channels and strides in multiples of {_VECTOR} with channels last"
    return "channels last for the state" if state is not None and state.stride(1) != 1 else None


def _has_channels_last(x: Any) -> bool:
    return bool(x.stride(1) == 1 and x.stride(2) > 1)
