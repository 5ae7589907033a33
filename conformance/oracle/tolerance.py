"""How far from the exact answer each element may lie. No rule here knows any one case."""

from dataclasses import dataclass

import numpy as np

from conformance.oracle.definition import Array
from conformance.oracle.draws import RANDOM_KINDS, Truth
from conformance.oracle.dtypes import roundoff, smallest_normal
from conformance.spec.case import ROLES, Case, term_counts

# On exact data a missing or misplaced term is off by 1 or more; Winograd and FFT by far less.
EXACT = 0.25
ROUNDINGS = 16
FAST_ROUNDINGS = 128


@dataclass(frozen=True)
class Arithmetic:
    """What a backend has declared about how it computes."""

    precision: str | int | None = None
    fast_algorithms: bool = False


PLAIN = Arithmetic()


def tolerance(case: Case, truth: Truth, name: str, declared: Arithmetic = PLAIN) -> Array | float:
    if name not in truth.magnitudes:
        return EXACT
    draw, dtype, sums = truth.draw, case.conv.dtype, truth.magnitudes[name]
    unit = roundoff(dtype)
    coarse = max(unit, _declared_roundoff(declared.precision, dtype))
    bound = ROUNDINGS * coarse * sums
    if draw.kind not in RANDOM_KINDS or draw.cotangent != "random":
        # Terms of one sign let rounding errors pile up, in an accumulator of at least 32 bits.
        terms = term_counts(case)[ROLES[name]]
        bound = bound + terms * min(unit, roundoff("float32")) * sums
        bound = bound + terms * smallest_normal(dtype) * (sums > 0)
    fast = declared.fast_algorithms and name != "grad_bias"
    if fast:
        bound = np.maximum(bound, FAST_ROUNDINGS * coarse * sums.max(initial=0))
    if draw.kind == "integers" and draw.cotangent != "literal":
        return np.where(sums <= 1 / unit, EXACT, bound)
    if draw.kind != "real" and not fast and all(_whole(a) for a in draw.arrays):
        return np.where(sums <= 1 / coarse, EXACT, bound)
    return bound


def _declared_roundoff(precision: str | int | None, dtype: str) -> float:
    if precision == "tf32" and dtype != "float32":
        return 0.0
    if isinstance(precision, str):
        return roundoff(precision)
    return 2.0**-precision if precision else 0.0


def _whole(array: Array | None) -> bool:
    return array is None or bool((array == np.rint(array)).all())
