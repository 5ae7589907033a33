"""Random cases, biased towards the edges at which kernels change."""

import random
from collections.abc import Iterator
from typing import Any, get_args

from conformance.checks.registry import REGISTRY
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES
from conformance.model.layouts import spatial_letters
from conformance.spec.case import Case, Origin
from conformance.spec.keys import Memory
from conformance.spec.resolve import resolve
from conformance.spec.source import Problem

_CHANNELS = (1, 1, 2, 3, 3, 4, 5, 7, 8, 8, 9, 15, 16, 16, 17, 24, 31, 32, 33, 64, 65)
_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 8, 9, 12, 14, 15, 16, 16, 17, 28, 32, 33)
_MOST_MULTIPLICATIONS = 5_000_000
# A neighbour that runs first differs in one of these.
_NEIGHBOURLY = ["op", "batch", "in_channels", "out_channels", "input", "kernel", "stride"]
_NEIGHBOURLY += ["dilation", "padding", "bias", "layout", "dtype"]


def random_cases(seed: int) -> Iterator[Case]:
    rng, number = random.Random(seed), 0
    while True:
        try:
            case = resolve(_keys(rng), origin=Origin(name=f"hunt-{seed}-{number}"))
        except Problem:
            continue
        # Most kernels that are too large come about by accident, and they all test one thing.
        work = max(one.multiplications for one in (case, *case.after))
        if work <= _MOST_MULTIPLICATIONS and (not case.empty or rng.random() < 0.1):
            number += 1
            yield case


def _keys(rng: random.Random) -> dict[str, Any]:
    rank = rng.choice((1, 2, 2, 2, 3))

    def axes(*values: Any) -> list[Any]:
        """Fast paths want the same value on every axis; mix-ups want different ones."""
        same = rng.random() < 0.6
        return [rng.choice(values)] * rank if same else [rng.choice(values) for _ in range(rank)]

    def rarely(chance: float, plain: Any, *others: Any) -> Any:
        return rng.choice(others) if rng.random() < chance else plain

    groups, inputs, outputs = 1, rng.choice(_CHANNELS), rng.choice(_CHANNELS)
    if (style := rng.random()) < 0.15:
        groups, inputs, outputs = inputs, 1, rng.choice((1, 1, 1, 2, 3))
    elif style < 0.3:
        groups = rng.choice((2, 3, 4))
    uneven = [[rng.randint(-1, 3), rng.randint(-1, 3)] for _ in range(rank)]
    named = rng.choice(("same", "same", "same_lower", "causal", "full"))
    keys = {
        "op": rarely(0.35, "conv", "conv_transpose"),
        "batch": rarely(0.25, rng.randint(1, 2), 0, 3, 5, 8, 16, 17, 32),
        "in_channels": inputs * groups,
        "out_channels": outputs * groups,
        "groups": groups,
        "input": axes(*_SIZES[: 13 if rank == 3 else None]),
        "kernel": axes(1, 1, 1, 2, 3, 3, 3, 4, 5, 7),
        "stride": axes(1, 1, 1, 2, 2, 2, 3, 4),
        "dilation": rarely(0.25, 1, axes(1, 2, 2, 3, 4)),
        "padding": rarely(0.6, "valid", named, axes(0, 1, 1, 2, 3, 5), axes(0, 1, 2), uneven),
        "bias": rng.random() < 0.4,
        "layout": rng.choice(
            ("native", "native", "channels_first", "channels_last", "channels_last")
        ),
        "dtype": rarely(0.25, DEFAULT_DTYPE, *(name for name in DTYPES if name != DEFAULT_DTYPE)),
        "wrt": rarely(0.1, None, ["input"], ["kernel"]),
        "checks": rarely(0.1, None, list(REGISTRY)),
    }
    spatial, view = spatial_letters(rank), rng.choice(get_args(Memory)[1:])
    keys["kernel_layout"] = rarely(0.15, "native", f"OI{spatial}", f"{spatial}IO", f"O{spatial}I")
    keys["memory"] = rarely(0.15, {}, {"input": view}, {"kernel": view}, {"cotangent": view})
    if keys["op"] == "conv":
        keys["padding_mode"] = rarely(0.05, "zeros", "reflect", "replicate", "circular")
    elif rng.random() < 0.4:
        keys["output_padding"] = [rng.randrange(stride) for stride in keys["stride"]]
    if rng.random() < 0.1:
        key = rng.choice(_NEIGHBOURLY)
        keys["after"] = {key: _keys(rng)[key]}
    return keys
