"""Draws the sizes of a case together, so that any of them can be large while the case is cheap."""

import math
from collections.abc import Mapping
from operator import add
from typing import Any, NamedTuple

from conformance.generation.cost import DENSE_SPEEDUP, PER_ELEMENT
from conformance.generation.stable_random import StableRandom
from conformance.spec.case import Case
from conformance.spec.features import FEATURES

# For each size that is drawn, the largest that it may come out. `input` counts the windows.
_TOPS = {
    "input": 8192,
    "groups": 256,
    "in_channels_per_group": 400,
    "out_channels_per_group": 400,
    "batch": 160,
}


class Room(NamedTuple):
    """What the sizes of a case are drawn to fit."""

    work: float
    # By size, how large it will be in any event, as its scope or its target asks for that.
    least: Mapping[str, int]

    @classmethod
    def above(cls, case: Case, work: float) -> "Room":
        sizes = {name: FEATURES[name].of(case) for name in _TOPS}
        return cls(work, sizes | {"input": case.conv.positions})


def wished_sizes(draft: Any, seeds: Mapping[str, int], room: Room) -> dict[str, Any]:
    """Each is drawn evenly on a logarithmic scale. Then all shrink alike until they fit the room.
    The draft has its kernel and its stride."""
    rngs = {name: StableRandom(seeds[name] + 1) for name in _TOPS}
    logs = {name: math.log(top) * _share(rngs[name]) for name, top in _TOPS.items()}
    grouping = rngs["groups"].choice(("none", "none", "none", "groups", "depthwise"))
    if grouping == "none":
        logs["groups"] = 0
    elif grouping == "depthwise":
        logs["in_channels_per_group"] = 0
        logs["out_channels_per_group"] *= rngs["groups"].choice((0, 0, 0.3))
    else:
        logs["groups"] *= 0.7
    if grouping != "depthwise" and not rngs["out_channels_per_group"].randrange(5):
        logs["out_channels_per_group"] = logs["in_channels_per_group"]
        rngs["out_channels_per_group"] = StableRandom(seeds["in_channels_per_group"] + 2)
        rngs["in_channels_per_group"] = StableRandom(seeds["in_channels_per_group"] + 2)
    floors = [math.log(max(room.least.get(name, 1), 1)) for name in logs]
    # A size that has a floor is drawn above it.
    above = [
        log * max(1 - floor / math.log(top), 0)
        for log, floor, top in zip(logs.values(), floors, _TOPS.values(), strict=True)
    ]
    while any(above) and _work(draft, *map(math.exp, map(add, floors, above))) > room.work:
        above = [max(0.93 * log - 0.01, 0) for log in above]
    logs = dict(zip(logs, map(add, floors, above), strict=True))
    wished: dict[str, Any] = {name: _rounded(logs[name], rngs[name]) for name in list(_TOPS)[1:]}
    wished["groups"] = max(wished["groups"], 1 if grouping == "none" else 2)
    return wished | {"input": _windows(logs["input"], draft.rank, rngs["input"])}


def _share(rng: StableRandom) -> float:
    return 0 if not rng.randrange(8) else rng.random()


def _work(
    draft: Any, windows: float, groups: float, ins: float, outs: float, batch: float
) -> float:
    """What `cost.work` will come to, apart from the padding."""
    taps, steps = math.prod(draft.kernel), math.prod(draft.stride)
    narrow, wide = (ins, outs) if draft.transposed else (outs, ins)
    spread = groups * (steps if draft.transposed else 1) / DENSE_SPEEDUP
    each = taps * ins * outs * (1 + spread) + PER_ELEMENT * (narrow + 2 * wide * min(steps, 64))
    return float(groups * (batch * windows * each + PER_ELEMENT * taps * ins * outs))


def _rounded(log: float, rng: StableRandom) -> int:
    """Half the sizes lie at the edge of a vector or a tile."""
    size, way = round(math.exp(log)), rng.randrange(4)
    if size < 4 or way > 1:
        return size
    if way:
        return int(2 ** round(math.log2(size))) + rng.choice((-1, 0, 0, 1))
    step = 4 if size < 8 else 8 if size < 48 else 16
    return round(size / step) * step


def _windows(log: float, rank: int, rng: StableRandom) -> tuple[int, ...]:
    if not rng.randrange(4):
        return (_rounded(log / rank, rng),) * rank
    shares = [rng.random() + 0.05 for _ in range(rank)]
    return tuple(_rounded(log * share / sum(shares), rng) for share in shares)
