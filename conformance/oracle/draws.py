"""The data on which a case is run. It depends only on the resolved case."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.layouts import Layouts
from conformance.oracle.definition import Array
from conformance.oracle.dtypes import rounded, roundoff
from conformance.spec.case import Case, term_counts
from conformance.worker.methods import OPERANDS

RANDOM_KINDS = ("integers", "real")
# Below this many elements in any array, a wrong result is too often right by chance.
_TINY = 8
_TINY_DRAWS = 3
_PIECE = 1 << 13


@dataclass(frozen=True)
class Draw:
    """Canonical float64 arrays whose values the case's dtype holds exactly."""

    kind: str
    x: Array
    w: Array
    b: Array | None
    dy: Array
    tangents: tuple[Array | None, ...]
    cotangent: str
    thinned: str | None

    @property
    def arrays(self) -> tuple[Array | None, ...]:
        return (self.x, self.w, self.b, self.dy, *self.tangents)


@dataclass(frozen=True)
class Truth:
    """A draw, each result on it, and each element's sum of absolute terms.

    `magnitudes` is empty where the data alone shows that every sum is exact.
    """

    draw: Draw
    values: dict[str, Array]
    magnitudes: dict[str, Array]


def longest_sum(case: Case, roles: tuple[str, ...] = ("output", *OPERANDS)) -> int:
    counts = term_counts(case)
    return max(1, *(counts[role] for role in roles))


def generator(case: Case, *stream: int) -> np.random.Generator:
    return np.random.default_rng([int(case.id, 16), *stream])


def planned_draws(case: Case) -> list[Draw]:
    draws: list[Draw] = []
    for kind in case.data:
        if kind == "integers":
            draws += integer_draws(case, 0)
        else:
            draws.append(_draw(case, kind, generator(case, 1, len(draws))))
    return draws


def integer_draws(case: Case, attempt: int) -> Iterator[Draw]:
    """Integers whose sums the dtype holds exactly: the largest and densest that allow it."""
    rng = generator(case, 0, attempt)
    room = 1 / roundoff(case.conv.dtype) / longest_sum(case)
    if room >= 1:
        sizes = [math.prod(case.shape(role)) for role in ("input", "kernel", "cotangent")]
        tiny = min(sizes) < _TINY and max(sizes) < 100_000
        for _ in range(_TINY_DRAWS if tiny else 1):
            yield _draw(case, "integers", rng, min(int(math.sqrt(room)), 3))
        return
    # Thinning an operand shortens the sums that it is part of, and hides faults that involve its
    # zeros. So each is thinned in turn, and each result is exact with either factor left whole.
    for role, results in (
        ("kernel", ("output", "input")),
        ("input", ("output", "kernel")),
        ("cotangent", ("input", "kernel", "bias")),
    ):
        density = 0.5 / roundoff(case.conv.dtype) / longest_sum(case, results)
        yield _draw(case, "integers", rng, 1, role, density)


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
    for piece in np.array_split(array.reshape(-1), 1 + array.size // _PIECE):
        piece[:] = rounded(piece + np.copysign(0.5, piece), dtype)
    return array


def _degenerate(array: Array) -> bool:
    return any(
        size > 1 and np.array_equal(array, np.flip(array, axis))
        for axis, size in enumerate(array.shape)
    )


def _draw(
    case: Case,
    kind: str,
    rng: np.random.Generator,
    top: int = 3,
    thinned: str | None = None,
    density: float = 1,
) -> Draw:
    def random(role: str) -> Array:
        shape = case.shape(role)
        if kind == "real":
            return _reals(rng, shape, case.conv.dtype)
        array = small_integers(rng, shape, top)
        return array * _kept(rng, shape, density) if role == thinned else array

    def operand(role: str) -> Array:
        array = fixed_values(case, kind, role)
        if array is None:
            array = random(role)
            if case.conv.memory.get(role) == "broadcast":
                array[:] = array[:1]
        return array

    x, w, dy = operand("input"), operand("kernel"), operand("cotangent")
    b = operand("bias") if case.bias else None
    tangents = tuple(
        random(role) if case.needs_tangents and role in case.conv.wrt else None for role in OPERANDS
    )
    return Draw(kind, x, w, b, dy, tangents, case.cotangent, thinned)


def _kept(rng: np.random.Generator, shape: tuple[int, ...], density: float) -> Array:
    """Which elements stay non-zero: a random few, and the corners, where loops end."""
    kept = rng.random(shape, np.float32) < density
    if kept.size:
        kept[np.ix_(*([0, size - 1] for size in shape))] = True
    return kept


def fixed_values(case: Case, kind: str, role: str) -> Array | None:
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
    return rounded(canonical(case, role, flat), case.conv.dtype)


def canonical(case: Case, role: str, flat: Array) -> Array:
    """Values listed in the case's layouts, as a canonical array."""
    layouts = Layouts.of(case.conv)
    written = flat.reshape(layouts.shape(role, case.shape(role)))
    return np.ascontiguousarray(layouts.restore(role, written))
