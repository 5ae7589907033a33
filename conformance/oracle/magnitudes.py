"""Powers of two by which a draw's operands are scaled on their way to the kernel.

A convolution is linear in each operand, so every result is scaled by a known power of two. It is
scaled back, exactly, before it is compared; so every bound scales with the data.
"""

import itertools
import math
from collections.abc import Mapping

from conformance.model.activations import activation
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.dtypes import PRECISIONS
from conformance.model.roles import base
from conformance.oracle.draws import RANDOM_KINDS, Draw, generator

Exponents = Mapping[str, int]
SCALED = ("input", "kernel", "cotangent")
# The operands whose product a result with the shape of each role is.
FACTORS = {
    "output": ("input", "kernel"),
    "input": ("kernel", "cotangent"),
    "kernel": ("input", "cotangent"),
    "bias": ("cotangent",),
    "residual": ("cotangent",),
    "state": ("kernel", "cotangent"),
    "final_state": ("input",),
}
# The further operands, each with the result to which it is added and whose scale it takes.
_ADDED_TO = {
    "bias": "output",
    "residual": "output",
    "state": "final_state",
    "final_cotangent": "input",
}
_CHANCE_OF_PLAIN = 0.25
# Winograd and FFT kernels have intermediate values far above their results.
_FAST_HEADROOM = 5


def argument_exponent(exponents: Exponents, role: str) -> int:
    """A tangent takes its operand's."""
    if base(role) in _ADDED_TO:
        return result_exponent(exponents, _ADDED_TO[base(role)])
    return exponents.get(base(role), 0)


def result_exponent(exponents: Exponents, role: str) -> int:
    return sum(exponents.get(factor, 0) for factor in FACTORS[base(role)])


def is_scalable(conv: Conv) -> bool:
    """Whether scaling an operand scales the results, as it does through a ReLU."""
    return not (conv.batch_norm or activation(conv.activation, conv.activation_parameters).reach)


def limits(case: Computation, precision: str | None = None, fast: bool = False) -> tuple[int, int]:
    """The least and greatest exponent of an operand or a result. Within them no sum overflows,
    and flushing a subnormal result to zero stays inside its bound."""
    rows = [PRECISIONS[name] for name in (case.conv.arithmetic, precision or case.conv.arithmetic)]
    top = min(row.max_exponent for row in rows)
    least = max(row.min_exponent + row.significand_bits - 2 for row in rows)
    # Values are within 3, and a tangent of the output is two sums.
    greatest = top - 1 - math.ceil(math.log2(18 * case.longest_sum())) - _FAST_HEADROOM * fast
    reach = top * 3 // 4
    return max(least, -reach), min(max(greatest, 0), reach)


def within(exponents: Exponents, least: int, greatest: int) -> bool:
    pairs = map(sum, itertools.combinations(exponents.values(), 2))
    return all(least <= exponent <= greatest for exponent in (*exponents.values(), *pairs))


def chosen(case: Computation, draws: list[Draw], least: int, greatest: int) -> list[Exponents]:
    """Each draw mirrors the one before, as a large scale hides an error of a fixed size."""
    if not is_scalable(case.conv):
        return [{} for _ in draws]
    rng = generator(case, "magnitude")
    drawn = rng.uniform(-1, 1, len(SCALED)) * (rng.random(len(SCALED)) > _CHANCE_OF_PLAIN)
    wanted = drawn * max(-least, greatest)
    if sum(draw.kind in RANDOM_KINDS for draw in draws) == 1:
        wanted = -abs(wanted)
    found = []
    for number, draw in enumerate(draws):
        mirrored = dict(zip(SCALED, (wanted * (-1) ** number).tolist(), strict=True))
        own = mirrored if case.magnitude is None else case.magnitude
        roles = [role for role in own if _is_drawn(draw, role)]
        found.append(_fitted({role: own[role] for role in roles}, least, greatest))
    return found


def _is_drawn(draw: Draw, role: str) -> bool:
    return draw.kind in RANDOM_KINDS and (role != "cotangent" or draw.cotangent == "random")


def _fitted(wanted: Mapping[str, float], least: int, greatest: int) -> Exponents:
    for tenths in range(10, 0, -1):
        exponents = {role: round(exponent * tenths / 10) for role, exponent in wanted.items()}
        if within(exponents, least, greatest):
            return {role: exponent for role, exponent in exponents.items() if exponent}
    return {}
