"""How far from the exact answer each element may lie. No rule here knows any one case."""

import math
from dataclasses import dataclass

import numpy as np

from conformance.model.activations import ACTIVATIONS
from conformance.model.computation import Computation
from conformance.model.dtypes import roundoff, smallest_normal
from conformance.model.roles import TANGENTS, base
from conformance.oracle.definition import Array
from conformance.oracle.draws import RANDOM_KINDS, Draw
from conformance.oracle.magnitudes import FACTORS
from conformance.oracle.truth import Truth

# On exact data a missing or misplaced term is off by 1 or more; Winograd and FFT by far less.
EXACT = 0.25
ROUNDINGS = 16
FAST_ROUNDINGS = 128
# A transform's noise, in roundings of a typical result. The worst of ten million elements of
# Winograd's F(4,3), with tiles and products rounded, was off by 170.
_TRANSFORM_ROUNDINGS = 256
# A missing term is off by 1, and must stand out from the noise.
_MOST_NOISE = 0.7
# The results that a fast algorithm computes, by the role whose shape they have.
_TRANSFORMED = ("output", "input", "kernel", "state")


@dataclass(frozen=True)
class Arithmetic:
    """What a backend has declared about how it computes."""

    precision: str | int | None = None
    fast_algorithms: bool = False


PLAIN = Arithmetic()


def tolerance(
    case: Computation, truth: Truth, name: str, role: str, declared: Arithmetic = PLAIN
) -> Array | float:
    exact = max(EXACT, _transform_noise(case, truth.draw, role, declared))
    if name not in truth.sums:
        return exact
    draw, dtype, sums = truth.draw, case.conv.arithmetic, truth.sums[name]
    unit = roundoff(dtype)
    coarse = max(unit, _declared_roundoff(declared.precision, dtype))
    bound = ROUNDINGS * coarse * sums
    if draw.kind not in RANDOM_KINDS or draw.cotangent != "random" or _repeats_terms(case, role):
        # Terms of one sign let rounding errors pile up, in an accumulator of at least 32 bits.
        terms = most_terms(case, draw, role)
        bound = bound + terms * min(unit, roundoff("float32")) * sums
        bound = bound + terms * smallest_normal(dtype) * (sums > 0)
    fast = declared.fast_algorithms and base(role) in _TRANSFORMED
    if fast:
        # Where every window lies in the padding, a transform has still mixed all the data.
        largest = sums.max(initial=0) or most_terms(case, draw, role) * (draw.kind == "real")
        bound = np.maximum(bound, FAST_ROUNDINGS * coarse * largest)
    if case.conv.neighbours:
        step = truth.steps.get(name)
        return np.where(sums <= step / unit, exact * step, bound) if step else bound
    if draw.kind == "integers" and draw.cotangent != "literal":
        return np.where(sums <= 1 / unit, exact, bound)
    if draw.kind != "real" and not fast and all(map(_whole, draw.arrays.values())):
        return np.where(sums <= 1 / coarse, EXACT, bound)
    return bound


def _repeats_terms(case: Computation, role: str) -> bool:
    """Whether each sample adds the same terms to a sum over the batch, so that none cancel."""
    factors = FACTORS[base(role)] if base(role) in ("kernel", "bias") else ()
    views = {case.conv.memory.get(factor) for factor in factors}
    return views == {"broadcast"} and case.conv.batch > 1


def activation_error(dtype: str) -> float:
    """How far evaluating an activation may be off, as a share of what `ROUNDINGS` allow: a few
    roundings to the dtype, and the approximations that libraries use in single precision."""
    unit = roundoff(dtype)
    return (4 + 64 * min(unit, roundoff("float32")) / unit) / ROUNDINGS


def _transform_roundoff(dtype: str, declared: Arithmetic) -> float:
    """Few kernels keep a transform in bfloat16, so one that does must declare that precision."""
    usual = min(roundoff(dtype), roundoff("tf32"))
    return max(usual, _declared_roundoff(declared.precision, dtype)) * declared.fast_algorithms


def _transform_noise(case: Computation, draw: Draw, role: str, declared: Arithmetic) -> float:
    """Transformed integers are fractions, so rounding them shows even where the sums are exact."""
    if not declared.fast_algorithms or base(role) not in _TRANSFORMED or draw.kind != "integers":
        return 0.0
    squares = 1.0
    for factor in FACTORS[base(role)]:
        # A sum reads one sample or channel of each factor, and sparse data is denser in some.
        kept = base(role) == "kernel"
        if factor == "kernel":
            kept = (base(role) != "output") != case.conv.transposed
        slices = np.moveaxis(draw.arrays[factor], int(kept), 0)
        squares *= max((float(np.vdot(a, a)) / max(a.size, 1) for a in slices), default=0)
    # However sparse the data, a tile that is not all zeros holds a whole term.
    typical = math.sqrt(max(most_terms(case, draw, role) * squares, 1))
    return _TRANSFORM_ROUNDINGS * _transform_roundoff(case.conv.arithmetic, declared) * typical


def longest_quiet_sum(case: Computation, declared: Arithmetic) -> int | None:
    """How many terms of ±1 a sum may have for one missing term to stand out from a transform's
    noise. None if the usual integers are quiet enough, or if none can be."""
    noise = _TRANSFORM_ROUNDINGS * _transform_roundoff(case.conv.arithmetic, declared)
    terms = round((_MOST_NOISE / noise) ** 2) if noise else 0
    # The usual integers have products of up to 9.
    return terms if 1 < terms < 81 * case.longest_sum() else None


def separable_tolerance(case: Computation, role: str, peak: float, declared: Arithmetic) -> float:
    """With an activation, it is a share of 1 plus the size of each value."""
    conv, bound = case.conv, _separable_sum_tolerance(case, role, peak, declared)
    if not conv.activation:
        return bound
    slope = ACTIVATIONS[conv.activation].slope
    own = 2 * ROUNDINGS * activation_error(conv.arithmetic) * roundoff(conv.arithmetic)
    return own + slope * bound * (bound > EXACT or declared.fast_algorithms)


def _separable_sum_tolerance(
    case: Computation, role: str, peak: float, declared: Arithmetic
) -> float:
    """`peak` is the largest exact value. A partial sum of n random signs stays within 4√n."""
    conv, unit = case.conv, roundoff(case.conv.arithmetic)
    copies = [1 if conv.padding_mode == "zeros" else 1 + sum(amounts) for amounts in conv.padding]
    summed = {
        "output": (conv.in_channels // conv.groups, *conv.kernel),
        "input": (conv.out_channels // conv.groups, *conv.kernel, *copies),
        "kernel": (conv.batch, *(conv.input if conv.transposed else conv.output)),
        "bias": (conv.batch, *conv.output),
    }[base(role)]
    reach = max(math.prod(min(n, 4 * math.sqrt(n)) for n in summed) + case.bias, peak)
    fast = declared.fast_algorithms and base(role) != "bias"
    if reach * (ROUNDINGS if fast else 1) <= 1 / unit:
        noise = _TRANSFORM_ROUNDINGS * _transform_roundoff(conv.arithmetic, declared) * peak
        return max(EXACT, noise * fast)
    coarse = max(unit, _declared_roundoff(declared.precision, conv.arithmetic))
    return (FAST_ROUNDINGS if fast else ROUNDINGS) * coarse * case.term_counts[base(role)]


def most_terms(case: Computation, draw: Draw, role: str) -> int:
    """The output's derivative along tangents is the sum of two convolutions."""
    twice = base(role) == "output" and any(tangent in draw.arrays for tangent in TANGENTS)
    like = "input" if base(role) == "state" else base(role)
    return case.term_counts.get(like, 1) * (2 if twice else 1)


def _declared_roundoff(precision: str | int | None, dtype: str) -> float:
    if precision == "tf32" and dtype != "float32":
        return 0.0
    if isinstance(precision, str):
        return roundoff(precision)
    return 2.0**-precision if precision else 0.0


def _whole(array: Array) -> bool:
    return bool((array == np.rint(array)).all())
