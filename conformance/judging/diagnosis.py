"""Says what kind of wrong a result is, where one explanation fits every element of every draw.

Where none does, it says where the errors lie and does not guess.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.judging.compare import Comparison
from conformance.judging.location import locate
from conformance.judging.tolerance import EXACT, Arithmetic, tolerance
from conformance.model.conv import Conv
from conformance.model.dtypes import DTYPES, roundoff
from conformance.model.geometry import spans
from conformance.model.layouts import Layouts, permutation
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw

# A pattern in fewer non-zero values than this, over all draws, may be chance.
_EVIDENCE = 4
# Trying other geometries costs as much as the oracle itself, so large cases go without.
AFFORDABLE = 20_000_000
_COMMON_ORDERS = ("OI*", "*IO", "O*I", "*OI", "IO*", "I*O", "*IM", "NC*", "N*C")


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    text: str


# These kinds say only where the errors lie, which changes with the size of the case.
VAGUE = ("local", "spread", "not-finite")
UNSTABLE = Diagnosis("unstable", "the values differ from run to run on the same data")
Hypotheses = Iterator[tuple[Diagnosis, Callable[[Comparison], Array]]]
Recompute = Callable[[Conv, Draw], Array]


def diagnose(
    comparisons: Sequence[Comparison], recompute: Recompute, used: Layouts | None = None
) -> Diagnosis | None:
    """`comparisons` hold one result on every draw, and `recompute` gives that result for another
    geometry or draw. `used` are the layouts of the backend's call."""
    failed = [comparison for comparison in comparisons if not comparison.passed]
    if any(comparison.flaw for comparison in comparisons):
        return None
    first = failed[0]
    if any(not np.isfinite(_actual(c)[c.wrong]).all() for c in failed):
        return Diagnosis("not-finite", f"NaN or infinite values; {_location(failed).text}")
    if not any(_actual(comparison).any() for comparison in comparisons):
        return Diagnosis("zero", "all values are zero")
    if stalled := accumulator(failed):
        return stalled
    if not all(np.isfinite(c.bound).all() and np.isfinite(c.expected).all() for c in comparisons):
        return _location(failed)
    if sum(np.count_nonzero(c.expected) for c in failed) >= _EVIDENCE:
        # A factor near 1 also lies within a coarser format's bound, so it is tried first.
        for diagnosis, predict in _scaled(failed[-1]):
            if all(fits(comparison, predict(comparison)) for comparison in comparisons):
                return diagnosis
    coarse = _fast_algorithm(failed) or _lower_precision(comparisons, failed)
    if coarse := coarse or _coarse_transform(failed):
        return coarse
    if sum(np.count_nonzero(c.expected) for c in comparisons) >= _EVIDENCE or _precise(failed):
        if order := _axis_order(comparisons, [first.layouts, used or first.layouts]):
            return order
        hypotheses = itertools.chain(_scaled(first), _misread(first, recompute), _moved(first))
        for diagnosis, predict in hypotheses:
            if all(fits(comparison, predict(comparison)) for comparison in comparisons):
                return diagnosis
    return _location(failed)


def _actual(comparison: Comparison) -> Array:
    assert comparison.actual is not None
    return comparison.actual


def accumulator(failed: Sequence[Comparison]) -> Diagnosis | None:
    dtype = failed[0].case.conv.arithmetic
    stop = 1 / roundoff(dtype)
    one_sign = all(c.truth.draw.kind == "ones" for c in failed)
    where = ", on data of one sign" if one_sign else ""
    if all((_actual(c)[c.wrong] == stop).all() for c in failed):
        text = f"the sums stop at {stop:.0f}{where}, as a {dtype} accumulator does"
        return Diagnosis("saturated", text)
    # A norm or an activation scales each term, so there only their number tells.
    scaled = failed[0].case.conv.neighbours and failed[0].case.longest_sum() > stop
    if one_sign and (scaled or all((c.expected[c.wrong] > stop).all() for c in failed)):
        text = f"only sums beyond {stop:.0f} are wrong{where}, as with a {dtype} accumulator"
        return Diagnosis("saturated", text)
    return None


def _precise(failed: Sequence[Comparison]) -> bool:
    """Whether two draws with full mantissas or different values back each other up."""
    return len(failed) > 1 and roundoff(failed[0].case.conv.arithmetic) < 1e-6


def fits(comparison: Comparison, predicted: Array) -> bool:
    # An explanation moves values about, so each may carry the rounding of any other.
    slack = max(
        np.max(comparison.bound),
        4 * roundoff(comparison.case.conv.arithmetic) * np.abs(predicted).max(),
    )
    if np.min(comparison.bound) == EXACT == np.max(comparison.bound):
        slack = min(slack, EXACT)
    actual = _actual(comparison)
    return predicted.shape == actual.shape and bool((np.abs(actual - predicted) <= slack).all())


def _fast_algorithm(failed: Sequence[Comparison]) -> Diagnosis | None:
    for c in failed:
        bound = tolerance(c.case, c.truth, c.name, c.role, Arithmetic(fast_algorithms=True))
        if c.case.conv.arithmetic.endswith("16") or not replace(c, bound=bound).passed:
            return None
    return Diagnosis(
        "precision",
        "only small elements are off, by rounding noise as from Winograd or FFT; "
        "if the kernel uses those, declare fast_algorithms",
    )


def _coarse_transform(failed: Sequence[Comparison]) -> Diagnosis | None:
    """A missing term is off by a whole number, and a rounded transform by fractions."""
    errors = [c.error[c.wrong] for c in failed if c.truth.draw.kind == "integers"]
    if failed[0].case.conv.activation:
        return None
    if not errors or any(np.mean(error % 1 == 0) > 0.5 for error in errors):
        return None
    for name in "tf32", "bfloat16":
        declared = Arithmetic(name, fast_algorithms=True)
        bounds = (tolerance(c.case, c.truth, c.name, c.role, declared) for c in failed)
        if all(replace(c, bound=b).passed for c, b in zip(failed, bounds, strict=True)):
            return Diagnosis(
                "precision",
                f"integers are off by fractions, as from Winograd or FFT in {name}; "
                "if the kernel computes so, declare fast_algorithms and that precision",
            )
    return None


def _lower_precision(
    comparisons: Sequence[Comparison], failed: Sequence[Comparison]
) -> Diagnosis | None:
    """Exact on integers, and within a coarser format's bound on real values."""
    case = failed[0].case
    on_integers = any(c.truth.draw.kind != "real" for c in failed) or len(failed) == len(
        comparisons
    )
    if on_integers and not case.conv.activation:
        return None
    # Behind an activation nothing is exact, and a 16-bit bound would fit many a real fault.
    for name in ["float32"] if on_integers else sorted(DTYPES, key=roundoff):
        label = f"TF32 or {name}" if roundoff(name) == roundoff("tf32") else name
        if roundoff(name) > roundoff(case.conv.arithmetic) and all(
            replace(c, bound=tolerance(case, c.truth, c.name, c.role, Arithmetic(name))).passed
            for c in failed
        ):
            text = f"within the bound of {label} but not of {case.conv.arithmetic}"
            text = text if on_integers else f"exact on integers, and {text} on real values"
            return Diagnosis("precision", f"lower precision than declared: {text}")
    return None


def _axis_order(comparisons: Sequence[Comparison], candidates: list[Layouts]) -> Diagnosis | None:
    role = comparisons[0].role
    if not all(
        fits(replace(c, actual=np.sort(_actual(c), None)), np.sort(c.expected, None))
        for c in comparisons
    ):
        return None
    for layouts in candidates:
        letters = layouts.letters(role)
        spatial = "".join(letter for letter in letters if letter in "DHW")
        common = [order.replace("*", spatial) for order in _COMMON_ORDERS]
        orders = sorted(
            map("".join, itertools.permutations(letters)),
            key=lambda order: common.index(order) if order in common else len(common),
        )

        def lying_in(order: str, c: Comparison, layouts: Layouts = layouts) -> Array:
            written = layouts.arrange(role, c.expected)
            moved = written.transpose(permutation(layouts.letters(role), order))
            return layouts.restore(role, moved.reshape(written.shape))

        fitting = [o for o in orders if all(fits(c, lying_in(o, c)) for c in comparisons)]
        if fitting:
            text = f"the values are right but lie in {fitting[0]} order instead of {letters}"
            if others := fitting[1:]:
                listed = ", ".join(others if len(others) <= 4 else [*others[:4], "…"])
                text += f"; several orders fit, as some axes have size 1: also {listed}"
            return Diagnosis("order", text)
    return None


def _scaled(first: Comparison) -> Hypotheses:
    energy = float(np.vdot(first.expected, first.expected))
    factor = float(np.vdot(first.expected, _actual(first))) / energy if energy else 1
    distinct = abs(factor - 1) > 4 * roundoff(
        "float32" if _actual(first).itemsize < 8 else "float64"
    )
    if distinct and len(np.unique(np.abs(first.expected[first.expected != 0]))) > 1:
        yield (
            Diagnosis("scaled", f"the values are scaled by {factor:.6g}"),
            lambda c: c.expected * factor,
        )


def _moved(first: Comparison) -> Hypotheses:
    letters = Layouts.canonical_for(first.case.conv).letters(first.role)
    movable = [axis for axis, size in enumerate(first.expected.shape) if size > 1]
    spatial = [axis for axis in movable if letters[axis] in "DHW"]
    subsets = [s for n in (1, 2, 3) for s in itertools.combinations(spatial, n)]
    for axes in subsets + [(axis,) for axis in movable if axis not in spatial]:
        along = " and ".join(letters[axis] for axis in axes)

        def flipped(c: Comparison, axes: tuple[int, ...] = axes) -> Array:
            return np.flip(c.expected, axes)

        yield Diagnosis("flipped", f"the values are flipped along {along}"), flipped
        for step in 1, -1, 2, -2:
            if all(first.expected.shape[axis] > abs(step) + 1 for axis in axes):
                text = f"the values are shifted by {step:+} along {along}"
                yield Diagnosis("shifted", text), _shifted(axes, step)


def _shifted(axes: tuple[int, ...], step: int) -> Callable[[Comparison], Array]:
    def predict(c: Comparison) -> Array:
        # What enters at the edge is unknown, so it is taken as found.
        predicted = np.roll(c.expected, step, axes)
        for axis in axes:
            edge = (slice(None),) * axis + (slice(step) if step > 0 else slice(step, None),)
            predicted[edge] = _actual(c)[edge]
        return predicted

    return predict


def _misread(first: Comparison, recompute: Recompute) -> Hypotheses:
    """What a kernel would give that overlooked one argument."""
    case, conv = first.case, first.case.conv
    # Those neighbours change the geometry themselves.
    moved = set(conv.neighbours) - {"activation", "residual", "batch_norm"}
    if case.multiplications > AFFORDABLE or case.empty or moved:
        return
    ones = (1,) * conv.rank
    geometries = {
        "dilation is ignored": replace(conv, dilation=ones),
        "stride is ignored": replace(conv, stride=ones),
        "padding is ignored": replace(conv, padding=((0, 0),) * conv.rank),
        "padding_mode is ignored: the padding is zeros": replace(conv, padding_mode="zeros"),
        "padding before and after are swapped": replace(
            conv, padding=tuple((after, before) for before, after in conv.padding)
        ),
    }
    for text, other in geometries.items():
        if other != conv:

            def predict(c: Comparison, other: Conv = other) -> Array:
                return recompute(_same_output(other), c.truth.draw)

            yield Diagnosis(f"ignored-{text.split()[0]}", text), predict
    spatial = tuple(range(2, 2 + conv.rank))

    def flipped(c: Comparison) -> Array:
        draw = c.truth.draw
        return recompute(conv, draw.having({"kernel": np.flip(draw.w, spatial)}))

    def unbiased(c: Comparison) -> Array:
        return recompute(conv, c.truth.draw.having({"bias": np.zeros(conv.out_channels)}))

    yield Diagnosis("flipped-kernel", "computed with the kernel flipped"), flipped
    if case.bias:
        yield Diagnosis("ignored-bias", "the bias is not added"), unbiased


def _same_output(conv: Conv) -> Conv:
    """With as much zero padding at the end as keeps the output's size."""
    inner, outer = (conv.input, conv.output) if conv.transposed else (conv.output, conv.input)
    axes = zip(inner, outer, conv.stride, spans(conv), conv.padding, strict=True)
    padding = tuple((p[0], (n - 1) * s + k - size - p[0]) for n, size, s, k, p in axes)
    mode = conv.padding_mode if min(after for _, after in padding) >= 0 else "zeros"
    return replace(conv, padding=padding, padding_mode=mode, output_padding=(0,) * conv.rank)


def _location(failed: Sequence[Comparison]) -> Diagnosis:
    wrong = np.logical_or.reduce([comparison.wrong for comparison in failed])
    if places := locate(failed[0].case.conv, failed[0].role, wrong):
        return Diagnosis("local", f"wrong only in {', '.join(places)}")
    return Diagnosis("spread", "the errors are not confined to a border, a channel or a sample")
