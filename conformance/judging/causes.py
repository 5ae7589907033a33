"""Finds, by asking again, whether a wrong result comes of memory or of the data's magnitude."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.judging.compare import Comparison
from conformance.judging.diagnosis import UNSTABLE, Diagnosis
from conformance.model.replies import FRESH
from conformance.oracle.magnitudes import Exponents

# Makes the failed call again with these exponents and these buffers unpoisoned. None if it fails.
Again = Callable[[Exponents, tuple[str, ...]], Comparison | None]
MEMORY_KINDS = ("read-outside", "unwritten")
MAGNITUDE_KINDS = ("small-values", "large-values")
_REPEATS = 2


def memory_cause(failed: Comparison, roles: tuple[str, ...], again: Again) -> Diagnosis | None:
    """NaNs that go when one kind of buffer holds zeros have come from that buffer."""
    count, exponents = _nans(failed), failed.truth.draw.exponents
    if not count:
        return None
    for buffer in FRESH, *(role for role in roles if role in failed.truth.draw.arrays):
        clean = again(exponents, (buffer,))
        if clean is None:
            return None
        if _nans(clean) >= count:
            continue
        if not _follows_the_poison(failed, buffer, again):
            return None
        if buffer == FRESH:
            text = "left unwritten: the NaNs come from memory that was allocated and never set"
            return Diagnosis("unwritten", text)
        text = f"it read outside the {buffer}: the NaNs come from the guard bands round it"
        return Diagnosis("read-outside", text)
    return None


def _follows_the_poison(failed: Comparison, buffer: str, again: Again) -> bool:
    """Whether the same NaNs go every time that the buffer is clean. Garbage also has fewer NaNs on
    some calls, by chance."""
    exponents, poisoned, clean = failed.truth.draw.exponents, [_nans(failed)], []
    for _ in range(_REPEATS):
        with_poison, without = again(exponents, ()), again(exponents, (buffer,))
        if with_poison is None or without is None:
            return False
        poisoned.append(_nans(with_poison))
        clean.append(_nans(without))
    return len(set(clean)) == 1 and clean[0] < min(poisoned)


def _nans(comparison: Comparison) -> int:
    if comparison.flaw or comparison.actual is None:
        return 0
    return int(np.isnan(comparison.actual[comparison.wrong]).sum())


def magnitude_cause(failed: Comparison, again: Again) -> tuple[Diagnosis, Comparison]:
    """For a result that is right on the same data unscaled. Also gives the plainest evidence."""
    exponents = failed.truth.draw.exponents
    repeated = again(exponents, ())
    if repeated is None or repeated.passed:
        return UNSTABLE, failed
    for role, exponent in exponents.items() if len(exponents) > 1 else ():
        alone = again({role: exponent}, ())
        if alone and not alone.passed:
            failed = alone
            break
    exponents = failed.truth.draw.exponents
    size = "small" if min(exponents.values()) + max(exponents.values()) < 0 else "large"
    scales = " and ".join(f"the {role} scaled by 2^{power}" for role, power in exponents.items())
    text = f"wrong only at {size} values: right near 1, and wrong with {scales}"
    return Diagnosis(f"{size}-values", text), failed


def rescaled(comparison: Comparison, exponents: Exponents) -> Comparison:
    draw = replace(comparison.truth.draw, exponents=exponents)
    return replace(comparison, truth=replace(comparison.truth, draw=draw))
