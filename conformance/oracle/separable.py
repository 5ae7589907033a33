"""Separable data: each operand is an outer product of ±1 vectors, and then so is each result.

Along a spatial axis, a result's vector is a 1-D convolution, or its gradient, from the ordinary
oracle. A sum over samples or channels is a dot product. Channels are groups times members.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.outer import Outer
from conformance.oracle import adjoint
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import Draw, generator
from conformance.oracle.neighbours import activation_of

_ATTEMPTS = 24
# Differences confirm the gradients along an axis of up to this length, and need 64-bit copies.
_CONFIRMED = 1 << 20


def signs(count: int, seed: int, far: int) -> Array:
    """±1 by a hash of the index. An index that wraps at a power of two lands on the other sign,
    unless `far` is 1: then those from 128 on have the sign of index 0."""
    vector = np.empty(count, np.int8)
    for start in range(0, count, 65536):
        z = np.arange(start, min(start + 65536, count), dtype=np.uint32) + np.uint32(seed)
        for _ in range(3):
            z = (z ^ z >> 15) * np.uint32(2654435761)
        vector[start : start + 65536] = np.where(z >> 31, -1, 1)
    for power in range((count - 1).bit_length()):
        vector[2**power] = vector[0] * (far if power >= 7 else -1)
    return vector


class Signs(NamedTuple):
    """The arguments of `signs`."""

    size: int
    seed: int
    far: int


class _Axis(NamedTuple):
    """Along one spatial axis."""

    x: Array
    w: Array
    dy: Array
    y: Array
    dx: Array
    dw: Array


def draws(case: Computation) -> Iterator[Draw]:
    """Each holds the results too, under their roles. A recipe has, for each canonical axis, the
    vectors of which it is the product.

    Where one element alone lies past an edge, an index that wraps in both factors of a product
    changes two signs. So such a case is run again, with each operand in turn left unchanged."""
    conv, rng = case.conv, generator(case, "separable")
    sizes = [conv.batch, conv.groups, *_members(conv), *conv.input, *conv.output, *conv.kernel]
    lone = any(size > 128 and (size - 1).bit_count() == 1 for size in sizes)
    seeds = _seeds(case, rng)
    for unchanged in (None, "input", "kernel") if lone else (None,):
        yield _factored(case, seeds, unchanged, rng)


def _members(conv: Conv) -> tuple[int, int]:
    return conv.in_channels // conv.groups, conv.out_channels // conv.groups


def _seeds(case: Computation, rng: np.random.Generator) -> dict[str | int, list[int]]:
    """For each axis, a seed for the input, the kernel and the cotangent. A sum that came to 0
    would make a whole result 0, so the best of several attempts is taken."""
    conv = case.conv
    inputs, outputs = _members(conv)

    def merits(axis: str | int, seeds: list[int]) -> list[bool]:
        if isinstance(axis, int):
            along = _along(conv, axis, _vectors(conv, axis, seeds, None))
            found = [along.y.any(), along.dx.any(), along.dw.all(), _dot(along.dy)]
            return [*map(bool, found), _shows_a_wrap(along.y), _shows_a_wrap(along.dx)]
        size = {"batch": conv.batch, "inputs": inputs, "outputs": outputs}.get(axis, 1)
        x, w, dy = (signs(size, seed, -1) for seed in seeds)
        sums = [bool(total) for total in (_dot(x, w), _dot(w, dy), _dot(x, dy), _dot(dy))]
        # An activation bends only near 0, so there the sum over channels must be small.
        bends = axis != "inputs" or not conv.activation or abs(_dot(x, w)) <= 2
        return [sums[0], bends, *sums[1:]]

    chosen: dict[str | int, list[int]] = {}
    axes: list[str | int] = ["batch", "groups", "inputs", "outputs", "bias", *range(conv.rank)]
    for axis in axes:
        best: list[bool] = []
        for _ in range(_ATTEMPTS * (10 if axis == "inputs" and conv.activation else 1)):
            seeds = rng.integers(0, 1 << 31, 3).tolist()
            found = merits(axis, seeds)
            if found > best:
                best, chosen[axis] = found, seeds
            if all(found):
                break
    return chosen


def _shows_a_wrap(result: Array) -> bool:
    """Whether the first element past the last power of two differs from the first of all."""
    edge = 1 << (len(result) - 1).bit_length() >> 1
    return bool(edge < 128 or len(result) > edge + 16 or result[edge] != result[0])


def _vectors(conv: Conv, axis: int, seeds: list[int], unchanged: str | None) -> list[Signs]:
    sizes = {"input": conv.input, "kernel": conv.kernel, "cotangent": conv.output}
    return [
        Signs(size[axis], seed, 1 if role == unchanged else -1)
        for (role, size), seed in zip(sizes.items(), seeds, strict=True)
    ]


def _along(
    conv: Conv, axis: int, vectors: list[Signs], rng: np.random.Generator | None = None
) -> _Axis:
    """With `rng`, the gradients are confirmed."""
    names = "input", "kernel", "stride", "dilation", "output_padding", "output", "padding"
    line = replace(conv, **{name: getattr(conv, name)[axis : axis + 1] for name in names})
    line = replace(line, batch=1, in_channels=1, out_channels=1, groups=1).bare
    x, w, dy = (signs(*vector)[None, None] for vector in vectors)
    if not conv.sequences:
        return _on_line(line, x, w, dy, rng)
    ends = np.cumsum(conv.sequences)[:-1]
    pieces = [
        _on_line(replace(line, input=part.shape[2:], output=part.shape[2:]), part, w, other, rng)
        for part, other in zip(np.split(x, ends, -1), np.split(dy, ends, -1), strict=True)
    ]
    joined = _Axis(*map(np.concatenate, zip(*pieces, strict=True)))
    return joined._replace(w=w[0, 0], dw=np.sum([piece.dw for piece in pieces], axis=0))


def _on_line(line: Conv, x: Array, w: Array, dy: Array, rng: np.random.Generator | None) -> _Axis:
    copies = 1 if line.padding_mode == "zeros" else 1 + sum(line.padding[0])
    whole = np.int16 if line.kernel[0] * copies < 1 << 15 else np.int64
    y = _narrow(forward(line, x.astype(whole), w.astype(whole)))
    dx = _narrow(adjoint.grad_input(line, w.astype(whole), dy.astype(whole)))
    dw = adjoint.grad_kernel(line, x, dy)
    if rng and max(x.size, dy.size) <= _CONFIRMED:
        point = [x.astype(float), w.astype(float), np.zeros(1)]
        adjoint.confirm(line, point, dy.astype(float), [dx.astype(float), dw, None], rng)
    return _Axis(*(array[0, 0] for array in (x, w, dy, y, dx, dw)))


def _narrow(array: Array) -> Array:
    return array.astype(np.int8) if array.min() > -128 and array.max() < 128 else array


def _dot(*vectors: Array) -> int:
    return int(functools.reduce(np.multiply, vectors).sum(dtype=np.int64))


def _factored(
    case: Computation,
    seeds: Mapping[str | int, list[int]],
    unchanged: str | None,
    rng: np.random.Generator,
) -> Draw:
    conv, roles = case.conv, ("input", "kernel", "cotangent")
    inputs, outputs = _members(conv)
    sizes = {"batch": conv.batch, "groups": conv.groups, "inputs": inputs, "outputs": outputs}
    x, w, dy = (
        {a: Signs(n, seeds[a][place], 1 if role == unchanged else -1) for a, n in sizes.items()}
        for place, role in enumerate(roles)
    )
    spatial = [_vectors(conv, axis, seeds[axis], unchanged) for axis in range(conv.rank)]
    whole, split = ("inputs", "outputs") if conv.transposed else ("outputs", "inputs")
    recipes = {
        "input": [[x["batch"]], [x["groups"], x["inputs"]]],
        "kernel": [[w["groups"], w[whole]], [w[split]]],
        "cotangent": [[dy["batch"]], [dy["groups"], dy["outputs"]]],
    }
    for place, role in enumerate(roles):
        recipes[role] += [[vectors[place]] for vectors in spatial]
    if case.bias:
        recipes["bias"] = [[Signs(conv.out_channels, seeds["bias"][0], -1)]]
    axes = [_along(conv, axis, vectors, rng) for axis, vectors in enumerate(spatial)]
    bias = signs(*recipes["bias"][0][0]) if case.bias else None
    drawn = [{axis: signs(*vector) for axis, vector in one.items()} for one in (x, w, dy)]
    return Draw("separable", _arrays(conv, drawn, axes, bias), "random", recipes=recipes)


def _arrays(
    conv: Conv, drawn: list[dict[str, Array]], axes: list[_Axis], bias: Array | None
) -> dict[str, Any]:
    x, w, dy = drawn
    along = {name: [getattr(axis, name) for axis in axes] for name in _Axis._fields}

    def data(factor: int, batch: Array, groups: Array, members: Array, name: str) -> Outer:
        return _outer(conv, factor, [batch, np.kron(groups, members), *along[name]])

    def kernel(factor: int, groups: Array, inputs: Array, outputs: Array, name: str) -> Outer:
        whole, split = (inputs, outputs) if conv.transposed else (outputs, inputs)
        return _outer(conv, factor, [np.kron(groups, whole), split, *along[name]])

    over_inputs, over_outputs = _dot(x["inputs"], w["inputs"]), _dot(w["outputs"], dy["outputs"])
    over_samples = _dot(x["batch"], dy["batch"])
    over_all = math.prod(map(_dot, itertools.chain([dy["batch"]], along["dy"])))
    arrays = {
        "input": data(1, x["batch"], x["groups"], x["inputs"], "x"),
        "kernel": kernel(1, w["groups"], w["inputs"], w["outputs"], "w"),
        "cotangent": data(1, dy["batch"], dy["groups"], dy["outputs"], "dy"),
        "output": data(over_inputs, x["batch"], x["groups"] * w["groups"], w["outputs"], "y"),
        "input gradient": data(
            over_outputs, dy["batch"], dy["groups"] * w["groups"], w["inputs"], "dx"
        ),
        "kernel gradient": kernel(
            over_samples, x["groups"] * dy["groups"], x["inputs"], dy["outputs"], "dw"
        ),
        "bias gradient": _outer(conv, over_all, [np.kron(dy["groups"], dy["outputs"])]),
    }
    if bias is not None:
        arrays["bias"] = Outer([bias], conv.dtype)
        offset = bias.reshape(1, -1, *[1] * conv.rank)
        arrays["output"] = replace(arrays["output"], offset=offset)
    if conv.activation:
        arrays["output"] = replace(arrays["output"], activation=activation_of(conv))
    return arrays


def _outer(conv: Conv, factor: int, vectors: list[Array]) -> Outer:
    if factor != 1:
        shortest = min(range(len(vectors)), key=lambda axis: len(vectors[axis]))
        vectors[shortest] = vectors[shortest] * np.float64(factor)
    return Outer(vectors, conv.dtype)
