"""Holds one returned array against the exact one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.judging.records import CheckRecord, Picture
from conformance.model.computation import Computation
from conformance.model.dtypes import carrier
from conformance.model.layouts import Layouts
from conformance.oracle.definition import Array
from conformance.oracle.magnitudes import result_exponent
from conformance.oracle.truth import Truth

_PICTURE_SIDE = 10
_SAMPLES = 500


@dataclass(frozen=True)
class Comparison:
    """One result on one draw. Arrays are canonical; what is shown is in the case's layouts."""

    case: Computation
    name: str
    role: str
    truth: Truth
    expected: Array
    actual: Array | None
    bound: Array | float
    # What a message calls the result, where its check has several.
    part: str = ""
    # Whether the values are here, so that they can be diagnosed.
    is_whole = True

    @cached_property
    def flaw(self) -> tuple[str, str] | None:
        """What makes the values incomparable, as a kind and a sentence."""
        actual, dtype = self.actual, carrier(self.case.conv.dtype)
        if actual is None:
            return "missing", "returned None"
        if self.role == "output" and self.case.empty and not actual.size:
            return None
        if actual.shape != self.expected.shape:
            got, wanted = (self.written_shape(array.shape) for array in (actual, self.expected))
            return "shape", f"has the shape {got}, expected {wanted}"
        if actual.dtype.name != dtype:
            return "dtype", f"has the dtype {actual.dtype.name}, expected {dtype}"
        return None

    @cached_property
    def error(self) -> Array:
        """It is 0 where the bound is infinite, and where the infinity or NaN that is due came."""
        assert self.actual is not None
        with np.errstate(all="ignore"):
            error: Array = np.abs(self.actual - self.expected)
            if not np.isfinite(error.max(initial=0)) or np.max(self.bound, initial=0) == np.inf:
                both_nan = np.isnan(self.actual) & np.isnan(self.expected)
                error[(self.actual == self.expected) | both_nan | (self.bound == np.inf)] = 0
        return error

    @cached_property
    def worst(self) -> tuple[float, float]:
        """The largest error, and the largest share of its bound that an error takes."""
        if self.flaw or not self.expected.size:
            return 0.0, 0.0
        with np.errstate(all="ignore"):
            largest = float(self.error.max())
            if not largest:
                return 0.0, 0.0
            # An exact element takes no share, even of a bound of 0.
            return largest, float(np.where(self.error == 0, 0, self.error / self.bound).max())

    @property
    def scale(self) -> float:
        """By how much the kernel's own values exceed these."""
        return 2.0 ** result_exponent(self.truth.draw.exponents, self.role)

    @property
    def passed(self) -> bool:
        # Written so that NaN fails.
        return not self.flaw and self.worst[1] <= 1

    @cached_property
    def wrong(self) -> Array:
        wrong: Array = ~(self.error <= self.bound)
        return wrong

    @cached_property
    def not_finite(self) -> Array:
        """Which elements are wrong by being NaN or infinite."""
        if self.flaw or self.actual is None:
            return np.zeros(0, bool)
        found: Array = self.wrong & ~np.isfinite(self.actual)
        return found

    @property
    def layouts(self) -> Layouts:
        return Layouts.of(self.case.conv)

    def written(self, array: Array) -> Array:
        return self.layouts.arrange(self.role, array)

    def written_shape(self, shape: tuple[int, ...]) -> list[int]:
        fits = len(shape) == len(self.expected.shape) and "M" not in self.layouts.letters(self.role)
        return list(self.layouts.shape(self.role, shape) if fits else shape)

    def samples(self) -> dict[tuple[int, ...], tuple[float, float]]:
        """By index, the exact value and its bound: of every element, or else of some wrong ones."""
        if self.flaw:
            return {}
        bound = np.broadcast_to(self.bound, self.expected.shape)
        chosen = np.argwhere(self.wrong | (self.wrong.size <= _SAMPLES))[:_SAMPLES].tolist()
        return {
            i: (self.expected[i] * self.scale, bound[i] * self.scale) for i in map(tuple, chosen)
        }

    def record(self) -> CheckRecord:
        error, share = (float(f"{n:.3g}") if np.isfinite(n) else None for n in self.worst)
        if self.passed:
            size = self.expected.size
            return CheckRecord(verdict="pass", elements=size, max_error=error, share_of_bound=share)
        prefix = f"{self.part}: " if self.part else ""
        data = self.truth.draw.kind
        if self.flaw:
            return CheckRecord(
                verdict="fail", kind=self.flaw[0], detail=prefix + self.flaw[1], data=data
            )
        assert self.actual is not None
        wrong, count = self.written(self.wrong), int(self.wrong.sum())
        with np.errstate(all="ignore"):
            actual = self.written(self.actual * np.float64(self.scale))
        expected = self.written(self.expected * self.scale)
        shown = self.written(self.not_finite) if self.not_finite.any() else wrong
        at = tuple(map(int, np.unravel_index(shown.argmax(), wrong.shape)))
        digits = 17 if self.actual.itemsize > 4 else 9
        return CheckRecord(
            verdict="fail",
            kind="values",
            detail=f"{prefix}{count} of {wrong.size} elements; at [{','.join(map(str, at))}] "
            f"got {float(actual[at]):.{digits}g}, expected {float(expected[at]):.{digits}g}",
            data=data,
            wrong=count,
            elements=wrong.size,
            max_error=error,
            share_of_bound=share,
            picture=_picture(self.layouts.letters(self.role), at, expected, actual, wrong),
        )


def _picture(
    letters: str, at: tuple[int, ...], expected: Array, actual: Array, wrong: Array
) -> Picture:
    """A small plane through the first wrong element, along spatial axes where there are any."""
    ranked = sorted(range(wrong.ndim), key=lambda a: (wrong.shape[a] > 1, letters[a] in "DHW", a))
    index: list[int | slice] = list(at)
    labels = [f"{letter}={position}" for letter, position in zip(letters, at, strict=True)]
    for axis in ranked[-2:]:
        start = max(min(at[axis] - 2, wrong.shape[axis] - _PICTURE_SIDE), 0)
        stop = min(start + _PICTURE_SIDE, wrong.shape[axis])
        index[axis], labels[axis] = slice(start, stop), f"{letters[axis]}={start}:{stop}"

    def plane(array: Array) -> list[list[str]]:
        rows = np.atleast_2d(array[tuple(index)]).tolist()
        return [[f"{value:.4g}" for value in row] for row in rows]

    with np.errstate(all="ignore"):
        difference = np.where(wrong, actual - expected, 0)
    return Picture(
        where=" ".join(labels),
        expected=plane(expected),
        actual=plane(actual),
        difference=plane(difference),
    )
