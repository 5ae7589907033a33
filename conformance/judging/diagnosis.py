"""Says what kind of wrong a result is, where one explanation fits every element of every draw.

Where none does, it says where the errors lie and does not guess.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conformance.adapter import Conv
from conformance.geometry import spans
from conformance.judging.compare import Comparison
from conformance.layouts import Layouts, permutation
from conformance.oracle.definition import Array
from conformance.oracle.dtypes import roundoff
from conformance.oracle.tolerance import EXACT, Arithmetic, tolerance
from conformance.oracle.truth import results
from conformance.spec.case import ROLES

# A pattern in fewer non-zero values than this, over all draws, may be chance.
_EVIDENCE = 4
# Trying other geometries costs as much as the oracle itself, so large cases go without.
_AFFORDABLE = 20_000_000
_COMMON_ORDERS = ("OI*", "*IO", "O*I", "*OI", "IO*", "I*O", "*IM", "NC*", "N*C")
_AXES = {"N": "sample", "C": "channel", "O": "output channel", "I": "input channel"}


@dataclass(frozen=True)
class Diagnosis:
    kind: str
    text: str


# These kinds say only where the errors lie, which changes with the size of the case.
VAGUE = ("local", "spread", "not-finite")
UNSTABLE = Diagnosis("unstable", "the values differ from run to run on the same data")
Hypotheses = Iterator[tuple[Diagnosis, Callable[[Comparison], Array]]]


def diagnose(comparisons: Sequence[Comparison], used: Layouts | None = None) -> Diagnosis | None:
    """`comparisons` hold one result on every draw; `used` are the layouts of the backend's call."""
    failed = [comparison for comparison in comparisons if not comparison.passed]
    if swapped := _swapped(failed):
        return swapped
    if any(comparison.flaw for comparison in comparisons):
        return None
    first = failed[0]
    if any(not np.isfinite(_actual(comparison)).all() for comparison in failed):
        return Diagnosis("not-finite", f"NaN or infinite values; {_location(failed).text}")
    if not any(_actual(comparison).any() for comparison in comparisons):
        return Diagnosis("zero", "all values are zero")
    dtype = first.case.conv.dtype
    if all((_actual(c)[c.wrong] == 1 / roundoff(dtype)).all() for c in failed):
        text = (
            f"the sums stop at {1 / roundoff(dtype):.0f}, where a {dtype} accumulator stops growing"
        )
        return Diagnosis("saturated", text)
    if coarse := _lower_precision(comparisons, failed):
        return coarse
    if sum(np.count_nonzero(c.expected) for c in comparisons) >= _EVIDENCE or _precise(failed):
        if order := _axis_order(comparisons, [first.layouts, *([used] if used else [])]):
            return order
        hypotheses = itertools.chain(_scaled(first), _misread(first), _moved(first))
        for diagnosis, predict in hypotheses:
            if all(_fits(comparison, predict(comparison)) for comparison in comparisons):
                return diagnosis
    return _location(failed)


def _actual(comparison: Comparison) -> Array:
    assert comparison.actual is not None
    return comparison.actual


def _precise(failed: Sequence[Comparison]) -> bool:
    """Whether two draws with full mantissas or different values back each other up."""
    return len(failed) > 1 and roundoff(failed[0].case.conv.dtype) < 1e-6


def _fits(comparison: Comparison, predicted: Array) -> bool:
    # An explanation moves values about, so each may carry the rounding of any other.
    slack = max(
        np.max(comparison.bound), 4 * roundoff(comparison.case.conv.dtype) * np.abs(predicted).max()
    )
    if np.min(comparison.bound) == EXACT == np.max(comparison.bound):
        slack = min(slack, EXACT)
    actual = _actual(comparison)
    return predicted.shape == actual.shape and bool((np.abs(actual - predicted) <= slack).all())


def _swapped(failed: Sequence[Comparison]) -> Diagnosis | None:
    name = failed[0].name
    for other in ("grad_input", "grad_kernel", "grad_bias") if name.startswith("grad_") else ():
        if other != name and all(
            c.actual is not None
            and other in c.truth.values
            and c.actual.shape == c.truth.values[other].shape
            and np.count_nonzero(c.actual) > 1
            and (
                np.abs(c.actual - c.truth.values[other]) <= tolerance(c.case, c.truth, other)
            ).all()
            for c in failed
        ):
            return Diagnosis("swapped", f"the gradients are swapped: this is the right {other}")
    return None


def _lower_precision(
    comparisons: Sequence[Comparison], failed: Sequence[Comparison]
) -> Diagnosis | None:
    """Exact on integers, and within a coarser format's bound on real values."""
    case = failed[0].case
    if any(c.truth.draw.kind != "real" for c in failed) or len(failed) == len(comparisons):
        return None
    for name, label in ("float32",) * 2, ("float16", "TF32 or float16"), ("bfloat16",) * 2:
        if roundoff(name) > roundoff(case.conv.dtype) and all(
            replace(c, bound=tolerance(case, c.truth, c.name, Arithmetic(name))).passed
            for c in failed
        ):
            return Diagnosis(
                "precision",
                f"lower precision than declared: exact on integers, and within the bound of "
                f"{label} but not of {case.conv.dtype} on real values",
            )
    return None


def _axis_order(comparisons: Sequence[Comparison], candidates: list[Layouts]) -> Diagnosis | None:
    role = ROLES[comparisons[0].name]
    if not all(
        _fits(replace(c, actual=np.sort(_actual(c), None)), np.sort(c.expected, None))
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

        fitting = [o for o in orders if all(_fits(c, lying_in(o, c)) for c in comparisons)]
        if fitting:
            text = f"the values are right but lie in {fitting[0]} order instead of {letters}"
            if others := fitting[1:]:
                listed = ", ".join(others[:4]) + (", …" if len(others) > 4 else "")
                text += f"; several orders fit, as some axes have size 1: also {listed}"
            return Diagnosis("order", text)
    return None


def _scaled(first: Comparison) -> Hypotheses:
    energy = float(np.vdot(first.expected, first.expected))
    factor = float(np.vdot(first.expected, _actual(first))) / energy if energy else 1
    if factor != 1 and len(np.unique(np.abs(first.expected[first.expected != 0]))) > 1:
        yield (
            Diagnosis("scaled", f"the values are scaled by {factor:.6g}"),
            lambda c: c.expected * factor,
        )


def _moved(first: Comparison) -> Hypotheses:
    letters = Layouts.of(first.case.conv, kernel="native").canonical(ROLES[first.name])
    movable = [axis for axis, size in enumerate(first.expected.shape) if size > 1]
    spatial = [axis for axis in movable if axis >= 2]
    subsets = [s for n in (1, 2, 3) for s in itertools.combinations(spatial, n)]
    for axes in subsets + [(axis,) for axis in movable if axis < 2]:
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


def _misread(first: Comparison) -> Hypotheses:
    """What a kernel would give that overlooked one argument."""
    case, conv = first.case, first.case.conv
    if case.multiplications > _AFFORDABLE or case.empty:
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
                return results(case, _same_output(other), c.truth.draw)[c.name]

            yield Diagnosis(f"ignored-{text.split()[0]}", text), predict
    spatial = tuple(range(2, 2 + conv.rank))
    yield (
        Diagnosis("flipped-kernel", "computed with the kernel flipped"),
        lambda c: results(case, conv, replace(c.truth.draw, w=np.flip(c.truth.draw.w, spatial)))[
            c.name
        ],
    )
    if case.bias:
        yield (
            Diagnosis("ignored-bias", "the bias is not added"),
            lambda c: results(case, conv, replace(c.truth.draw, b=None))[c.name],
        )


def _same_output(conv: Conv) -> Conv:
    """With as much zero padding at the end as keeps the output's size."""
    inner, outer = (conv.input, conv.output) if conv.transposed else (conv.output, conv.input)
    axes = zip(inner, outer, conv.stride, spans(conv), conv.padding, strict=True)
    padding = tuple((p[0], (n - 1) * s + k - size - p[0]) for n, size, s, k, p in axes)
    mode = conv.padding_mode if min(after for _, after in padding) >= 0 else "zeros"
    return replace(conv, padding=padding, padding_mode=mode, output_padding=(0,) * conv.rank)


def _location(failed: Sequence[Comparison]) -> Diagnosis:
    first = failed[0]
    wrong = np.logical_or.reduce([comparison.wrong for comparison in failed])
    conv = first.case.conv
    letters = Layouts.of(conv, kernel="native").canonical(ROLES[first.name])
    places = []
    for axis, (letter, size) in enumerate(zip(letters, wrong.shape, strict=True)):
        hit = np.flatnonzero(wrong.any(axis=tuple(a for a in range(wrong.ndim) if a != axis)))
        grouped = conv.groups > 1 and axis == (1 if letters[0] == "N" else 0)
        groups = set((hit * conv.groups // size).tolist()) if grouped else set()
        word = _AXES.get(letter, f"{letter} index")
        if len(hit) == 1 < size:
            places.append(f"{word} {hit[0]} of {size}")
        elif len(groups) == 1:
            places.append(f"group {groups.pop()} of {conv.groups}")
        elif hit[-1] - hit[0] + 1 < size:
            places.append(f"{word} {hit[0]} to {hit[-1]} of {size}")
    inner = tuple(slice(1, -1) if size > 2 else slice(None) for size in wrong.shape[2:])
    if any(size > 2 for size in wrong.shape[2:]) and not wrong[:, :, *inner].any():
        places.insert(0, "the border")
    if places:
        return Diagnosis("local", f"wrong only in {', '.join(places)}")
    return Diagnosis("spread", "the errors are not confined to a border, a channel or a sample")
