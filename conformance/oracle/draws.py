"""The data on which a case is run. It depends only on what the case computes."""

import math
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance.model.computation import Computation
from conformance.model.conv import NORM_EPSILON
from conformance.model.dtypes import rounded, roundoff
from conformance.model.layouts import Layouts
from conformance.model.operations import BACKWARD
from conformance.model.roles import OPERANDS, base, is_stack, is_wanted
from conformance.oracle.definition import Array

RANDOM_KINDS = ("integers", "real")
DATA_KINDS = (*RANDOM_KINDS, "ramp", "ones", "separable")
# The members of a stack that is drawn.
STACK = 3
_ALWAYS = (*OPERANDS, "cotangent")
# Below this many elements in any array, a wrong result is too often right by chance.
_TINY = 8
_TINY_DRAWS = 3
_PIECE = 1 << 13
_CHANCE_OF_ZEROS = 0.5


@dataclass(frozen=True)
class Draw:
    """One set of data: canonical float64 arrays, by role, whose values the dtype holds exactly."""

    kind: str
    arrays: Mapping[str, Array]
    cotangent: str
    thinned: str | None = None
    # Whether it has exact zeros, as after a ReLU.
    sparse: bool = False
    # By operand, the power of two by which the kernel gets it scaled. See magnitudes.py.
    exponents: Mapping[str, int] = field(default_factory=dict)
    # Which of the executor's ways to make a call gets it, such as one of several implementations.
    variant: int = 0
    # Whether it is scaled to lie far out on both sides of an activation.
    tails: bool = False
    # For an array that is an outer product: by role, the vectors from which a script builds it.
    recipes: Mapping[str, Any] = field(default_factory=dict)
    # For an operand that a layer derives from its parameters: the size of the terms that make up
    # its elements. Rounding errors go by that, however small an element turns out.
    derived: Mapping[str, float] = field(default_factory=dict)

    @property
    def x(self) -> Array:
        return self.arrays["input"]

    @property
    def w(self) -> Array:
        return self.arrays["kernel"]

    @property
    def b(self) -> Array | None:
        return self.arrays.get("bias")

    @property
    def dy(self) -> Array:
        return self.arrays["cotangent"]

    def or_zeros(self, role: str) -> Array:
        """A tangent that was not drawn is zero."""
        return self.arrays[role] if role in self.arrays else np.zeros_like(self.arrays[base(role)])

    def having(self, changes: Mapping[str, Array]) -> "Draw":
        return replace(self, arrays={**self.arrays, **changes})

    def mapped(self, function: Callable[[Array], Array]) -> "Draw":
        return self.having({role: function(array) for role, array in self.arrays.items()})

    def absolute(self, dtype: Any = np.float64) -> "Draw":
        """The size of each element."""
        sizes = {r: np.full(self.arrays[r].shape, size, dtype) for r, size in self.derived.items()}
        return self.mapped(lambda array: np.abs(array, dtype=dtype)).having(sizes)


def generator(case: Computation, *stream: int | str) -> np.random.Generator:
    """Each array has a stream of its own, so that drawing one more changes no other."""
    words = [zlib.crc32(word.encode()) if isinstance(word, str) else word for word in stream]
    return np.random.default_rng([case.data_seed, *words])


def planned_draws(case: Computation, further: Collection[str] = ()) -> list[Draw]:
    """`further` are the roles that are drawn besides the operands and the cotangent."""
    draws: list[Draw] = []
    for kind in case.data:
        if kind == "integers":
            draws += integer_draws(case, further)
        else:
            draws.append(_draw(case, further, kind))
    if case.data == RANDOM_KINDS and case.cotangent == "random":
        rng = generator(case, "zeros")
        if rng.random() < _CHANCE_OF_ZEROS:
            draws[-1] = _with_zeros(case, draws[-1], rng)
        if _can_stall(case):
            draws.append(_draw(replace(case, cotangent="ones"), further, "ones"))
    return draws


def _with_zeros(case: Computation, draw: Draw, rng: np.random.Generator) -> Draw:
    """An input after a ReLU, a pruned kernel and a masked cotangent, some with a dead slice.
    The draw's arrays are changed in place."""
    for role in "input", "kernel", "cotangent":
        array = draw.arrays[role]
        kept = array > 0 if role == "input" else rng.random(array.shape, np.float32) < 0.7
        axis = int(rng.integers(array.ndim))
        if array.shape[axis] > 1 and rng.random() < 0.5:
            kept.swapaxes(0, axis)[rng.integers(array.shape[axis])] = False
        if case.conv.memory.get(role) == "broadcast":
            kept[:] = kept[:1]
        array *= kept
        # That has left negative zeros.
        array += 0.0
    return replace(draw, sparse=True)


def _can_stall(case: Computation) -> bool:
    """Whether an accumulator of the dtype would stop growing on a sum of ones."""
    return 1 / roundoff(case.conv.arithmetic) < case.longest_sum()


def integer_draws(
    case: Computation, further: Collection[str] = (), attempt: int = 0, limit: float | None = None
) -> Iterator[Draw]:
    """The largest and densest integers whose sums of absolute terms stay within the limit. By
    default, that is as far as the dtype holds every integer."""
    limit = limit or 1 / roundoff(case.conv.arithmetic)
    room = limit / case.longest_sum()
    if room >= 1:
        sizes = [math.prod(case.shape(role)) for role in ("input", "kernel", "cotangent")]
        tiny = min(sizes) < _TINY and max(sizes) < 100_000
        for number in range(_TINY_DRAWS if tiny else 1):
            yield _draw(case, further, "integers", (attempt, number), min(int(math.sqrt(room)), 3))
        return
    # Thinning an operand shortens the sums that it is part of, and hides faults that involve its
    # zeros. So each is thinned in turn, and each result is exact with either factor left whole.
    for role, results in (
        ("kernel", ("output", "input")),
        ("input", ("output", "kernel")),
        ("cotangent", ("input", "kernel", "bias")),
    ):
        density = 0.5 * limit / case.longest_sum(results)
        yield _draw(case, further, "integers", (attempt, role), 1, role, density)


def small_integers(rng: np.random.Generator, shape: tuple[int, ...], top: int = 3) -> Array:
    """Non-zero integers within ±top, and neither constant nor symmetric if that can be helped."""
    for _ in range(20):
        array: Array = rng.integers(0, 2 * top, shape, np.uint8).view(np.int8) - top
        array += array >= 0
        if array.size > 64 or not _degenerate(array):
            break
    return array.astype(np.float64)


def _reals(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> Array:
    """Values in ±[0.5, 2], finished in pieces that stay in the processor's cache."""
    array = rng.uniform(-1.5, 1.5, shape)
    flat = array.reshape(-1)
    for start in range(0, flat.size, _PIECE):
        piece = flat[start : start + _PIECE]
        piece[:] = rounded(piece + np.copysign(0.5, piece), dtype)
    return array


def _degenerate(array: Array) -> bool:
    return any(
        size > 1 and np.array_equal(array, np.flip(array, axis))
        for axis, size in enumerate(array.shape)
    )


def _draw(
    case: Computation,
    further: Collection[str],
    kind: str,
    stream: tuple[int | str, ...] = (),
    top: int = 3,
    thinned: str | None = None,
    density: float = 1,
) -> Draw:
    def random(role: str) -> Array:
        rng = generator(case, kind, role, *stream)
        shape = (STACK, *case.shape(role)) if is_stack(role) else case.shape(role)
        if kind == "real":
            array = _reals(rng, shape, case.conv.arithmetic)
        else:
            array = small_integers(rng, shape, top)
        if base(role) == thinned:
            array *= _kept(rng, shape, density)
        if case.conv.memory.get(role) == "broadcast":
            array[:] = array[:1]
        return array

    arrays = {}
    own = BACKWARD.on(case.conv).arguments
    for role in dict.fromkeys([*own, *further]):
        if role == "norm":
            arrays[role] = _norm(generator(case, kind, role, *stream), case.conv.out_channels)
        elif is_wanted(role, case.conv) and (case.bias or base(role) != "bias"):
            fixed = fixed_values(case, kind, role) if role in _ALWAYS else None
            arrays[role] = random(role) if fixed is None else fixed
    return Draw(kind, arrays, case.cotangent, thinned)


def _norm(rng: np.random.Generator, channels: int) -> Array:
    """Statistics whose scale comes to ±1 or ±2, so that folding them rounds nothing."""
    deviation = rng.integers(1, 3, channels)
    scale, bias, mean = (small_integers(rng, (channels,), top) for top in (2, 3, 3))
    return np.array([scale * deviation, bias, mean, deviation**2 - NORM_EPSILON])


def _kept(rng: np.random.Generator, shape: tuple[int, ...], density: float) -> Array:
    """Which elements stay non-zero: a random few, and the corners, where loops end."""
    kept = rng.random(shape, np.float32) < density
    if kept.size:
        kept[np.ix_(*([0, size - 1] for size in shape))] = True
    return kept


def fixed_values(case: Computation, kind: str, role: str) -> Array | None:
    """The array that the case itself dictates for a role, or None if it is drawn at random."""
    kind = case.cotangent if role == "cotangent" else kind
    size = math.prod(case.shape(role))
    if kind == "ones":
        flat = np.ones(size)
    elif kind == "ramp":
        flat = np.arange(size, dtype=np.float64)
    elif kind == "literal" and role in case.literals:
        flat = case.literals[role]
    else:
        return None
    return rounded(canonical(case, role, flat), case.conv.arithmetic)


def canonical(case: Computation, role: str, flat: Array) -> Array:
    """Values listed in the case's layouts, as a canonical array."""
    layouts = Layouts.of(case.conv)
    written = flat.reshape(layouts.shape(role, case.shape(role)))
    return np.ascontiguousarray(layouts.restore(role, written))
