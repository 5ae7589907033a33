"""What a case costs to run, and the one budget that generated cases keep to."""

import math

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.spec.case import Case

# The work that a case may take, unless its scope or its target needs more.
BUDGET = 1_500_000
# To start a case, with its calls and its compilation, takes as long as this much work.
START = 15_000_000
# To draw, send and compare one element takes as long as this many multiplications.
PER_ELEMENT = 4
# Some libraries run a grouped or strided convolution as a dense one, at about this many times the
# oracle's speed.
DENSE_SPEEDUP = 16


def work(case: Case) -> int:
    """In multiplications of the oracle's."""
    conv = case.conv
    elements = sum(math.prod(conv.shape(role)) for role in ("input", "kernel", "output"))
    padded = math.prod(
        n + abs(a) + abs(b) for n, (a, b) in zip(conv.input, conv.padding, strict=True)
    )
    dense = conv.batch * conv.in_channels * conv.out_channels * math.prod(conv.output + conv.kernel)
    elements += conv.batch * conv.in_channels * padded
    return conv.multiplications + PER_ELEMENT * elements + dense // DENSE_SPEEDUP


def cost(case: Case) -> int:
    """With the start of the case, and its further calls."""
    further = sum(name not in DEFAULT_CHECKS for name in case.checks) + len(case.after)
    return (START + work(case)) * case.repeat * (4 + further) // 4
