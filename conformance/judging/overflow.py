"""What is due where the sums of a case's own data leave the range of its dtype."""

import numpy as np

from conformance.model.dtypes import largest
from conformance.oracle.definition import Array
from conformance.oracle.draws import RANDOM_KINDS
from conformance.oracle.truth import Truth


def with_overflow(
    dtype: str, truth: Truth, name: str, bound: Array | float
) -> tuple[Array, Array | float]:
    """The expected values and their bounds. An infinite bound leaves an element unjudged.

    Whatever the order of a sum, it is infinite if its value is out of range and its terms of the
    other sign cannot overflow too. It is finite if the terms of neither sign can overflow.
    """
    values, limit = truth.values[name], largest(dtype)
    if name not in truth.sums:
        return values, bound
    # Random signs keep every partial sum near the size of the result.
    sums = truth.sums[name]
    peak = np.abs(values) if truth.draw.kind in RANDOM_KINDS else sums
    if peak.max(initial=0) <= limit:
        return values, bound
    with np.errstate(all="ignore"):
        own_sign, other_sign = (sums + np.abs(values)) / 2, (sums - np.abs(values)) / 2
        finite = own_sign + bound <= limit
        infinite = (np.abs(values) - bound > limit) & (other_sign + bound <= limit)
    expected = np.where(infinite, np.copysign(np.inf, values), values)
    return expected, np.select([finite, infinite], [bound, 0.0], np.inf)
