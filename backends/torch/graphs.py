"""Takes gradients from PyTorch's graphs, and tells whether those have gradients of their own."""

from __future__ import annotations

from typing import Any, Sequence

import torch

from conformance import Conv

from ..base.autodiff import lacks_every_rule


def leaf_gradients(
    pairs: Sequence[tuple[Any, Any]], leaves: Sequence[Any], again: bool
) -> list[Any]:
    """`pairs` are outputs with their cotangents. None stands for a leaf that none leads to."""
    outputs, cotangents = zip(*pairs)
    # A reentrant checkpoint works only under `backward`, which touches every leaf of the user's.
    if any("CheckpointFunctionBackward" in name for y in outputs for name in _node_names(y)):
        torch.autograd.backward(outputs, cotangents, retain_graph=again)
        found = [None] * len(leaves)
    else:
        found = torch.autograd.grad(outputs, leaves, cotangents, again, allow_unused=True)
    # A backward pass may also add to `.grad` itself, and return nothing.
    found = [leaf.grad if gradient is None else gradient for leaf, gradient in zip(leaves, found)]
    for leaf in leaves:
        leaf.grad = None
    return found


def is_not_differentiable(conv: Conv, gradients: Sequence[Any]) -> bool:
    """Whether PyTorch would refuse to differentiate these gradients, or has no rule for any.

    `once_differentiable` leaves a node in the graph that raises, and an op with no autograd kernel
    one that warns. PyTorch skips both where it is asked for particular gradients.
    """
    names = [_node_names(gradient) for gradient in gradients]
    lacking = [not g.requires_grad or "WarnNotImplemented" in n for g, n in zip(gradients, names)]
    return any("Error" in own for own in names) or lacks_every_rule(conv, lacking)


def has_custom_backward(tensor: Any) -> bool:
    """Whether an autograd.Function lies on the way to it."""
    return any(
        isinstance(node, torch.autograd.function.BackwardCFunction) for node in _nodes(tensor)
    )


def _node_names(tensor: Any) -> set[str]:
    return {node.name().rpartition("::")[2] for node in _nodes(tensor)}


def _nodes(tensor: Any) -> set[Any]:
    seen, pending = set(), [tensor.grad_fn]
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
    return seen
