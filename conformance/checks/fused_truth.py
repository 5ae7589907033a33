"""The data and the truth of a case with neighbours.

An activation sees nothing of data that lies far from where it bends, so the data is scaled to lie
there, apart from one draw for its tails. A result's bound follows from the error that z may have,
and from what the activation's row says of how far that error can grow.
"""

import math

import numpy as np

from conformance.checks import gradients
from conformance.judging.tolerance import Arithmetic, activation_error, tolerance
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.dtypes import rounded, roundoff
from conformance.oracle import adjoint, neighbours
from conformance.oracle.definition import Array
from conformance.oracle.draws import RANDOM_KINDS, Draw
from conformance.oracle.truth import Gradients, Truth

# Beyond these powers of two, a scaled kernel would leave the normal numbers of float16.
_LEAST_STEP, _GREATEST_STEP = -11, 4
# A typical z on the draw for the tails, by dtype: well past where `exp(z)` overflows.
_TAILS = {"float16": 32, "bfloat16": 128, "float32": 128, "float64": 1024}
# A cotangent is zero within this share of z's sum from a kink, which no difference then crosses.
_LEAST_MARGIN = 2.0**-16


def step_for(conv: Conv, typical: float) -> float:
    """The power of two that brings a z of this size to where the activation bends."""
    reach = neighbours.activation_of(conv).reach
    if not (reach and typical):
        return 1.0
    return 2.0 ** min(max(round(math.log2(reach / typical)), _LEAST_STEP), _GREATEST_STEP)


def fused_truth(case: Computation, draw: Draw, method: Gradients, declared: Arithmetic) -> Truth:
    conv, function = case.conv, neighbours.activation_of(case.conv)
    draw, step = _where_it_bends(case, draw)
    # Small integers leave every sum exact, unless a transform has turned them into fractions.
    whole = _is_whole(draw, step) and not (declared.fast_algorithms and conv.activation)
    absolute, z = _absolute(draw), neighbours.argument(conv, draw)
    z_sums = neighbours.argument(conv, absolute)
    if function.kinks:
        exact = Truth(draw, {}, {"z": z_sums}, {"z": step} if whole else {})
        draw = _off_the_kinks(
            conv, draw, z, z_sums, tolerance(case, exact, "z", "output", declared)
        )

    values, sums = {"output": neighbours.output(conv, draw)}, {"output": z_sums}
    steps = {"output": step}
    dz_sums = absolute.dy
    if conv.activation:
        row, own = function.row, activation_error(conv.arithmetic)
        # These are sums as `tolerance` takes them: of the error that z has, and of a kernel's own.
        loose = z_sums * (not whole or z_sums > step / roundoff(conv.arithmetic))
        if conv.batch_norm:
            # Libraries approximate its square root in single precision, even where that is whole.
            single = min(roundoff("float32") / roundoff(conv.arithmetic), 1)
            loose = np.maximum(loose, single * z_sums)
        sizes = row.slope * np.abs(z) + np.abs(values["output"]) + bool(row.curvature)
        sums["output"] = row.slope * loose + own * sizes
        if row.curvature:
            slack = row.curvature * (loose + own * np.abs(z)) + own * row.slope
            dz_sums = absolute.dy * (row.slope + slack)
        del steps["output"]
    if conv.residual == "after":
        share = activation_error(conv.arithmetic) if conv.activation else 1
        sums["output"] = sums["output"] + share * absolute.arrays["residual"]
    if conv.final_state:
        values["final_state"] = neighbours.final_state(conv, draw)
        sums["final_state"], steps["final_state"] = np.abs(values["final_state"]), 1
    for check in (check for check in gradients.CHECKS if check.applies(conv.wrt)):
        values[check.name] = neighbours.gradient_of(method, conv, check.operand, draw)
        sums[check.name] = neighbours.linear_gradient(
            adjoint, conv, check.operand, absolute, dz_sums
        )
        if check.operand == "residual" and conv.residual == "after":
            sums[check.name], steps[check.name] = absolute.dy, 1
        elif function.only_masks:
            steps[check.name] = step if check.operand in ("input", "state") else 1
    return Truth(draw, values, sums, steps if whole else {})


def _where_it_bends(case: Computation, draw: Draw) -> tuple[Draw, float]:
    """Values that the case itself dictates, or that a layer derives, stay as they are."""
    dictated = draw.kind in case.data and draw.kind not in RANDOM_KINDS
    if dictated or draw.derived or not (case.conv.activation and draw.dy.size):
        return draw, 1.0
    z = neighbours.argument(case.conv, draw)
    typical = math.sqrt(np.mean(z * z))
    step = step_for(case.conv, typical)
    if draw.tails:
        step = 2.0 ** max(round(math.log2(_TAILS[case.conv.arithmetic] / max(typical, 1))), 0)
    scaled = {role: array * _factor(role, step) for role, array in draw.arrays.items()}
    return draw.having({r: rounded(a, case.conv.arithmetic) for r, a in scaled.items()}), step


def _factor(role: str, step: float) -> Array | float:
    """Whatever is added to z, or to the input's gradient, takes the kernel's scale."""
    if role == "norm":
        return np.array([[1], [step], [step], [1]])
    return step if role in ("kernel", "bias", "residual", "final_cotangent") else 1


def _is_whole(draw: Draw, step: float) -> bool:
    arrays = ((role, array) for role, array in draw.arrays.items() if role != "norm")
    return draw.kind != "real" and not any((a / _factor(r, step) % 1).any() for r, a in arrays)


def _absolute(draw: Draw) -> Draw:
    """Data on which each result is the sum of the sizes of its terms."""
    absolute = draw.absolute()
    if draw.sparse:
        # Its bounds are those of dense data, so that a zero does not demand an exact zero back.
        absolute = absolute.mapped(lambda a: np.where(a == 0, a.max(initial=0) / 2, a))
    if "norm" in draw.arrays:
        # The mean is subtracted.
        return absolute.having({"norm": np.abs(draw.arrays["norm"]) * [[1], [1], [-1], [1]]})
    return absolute


def _off_the_kinks(conv: Conv, draw: Draw, z: Array, z_sums: Array, bound: Array | float) -> Draw:
    """Where z may lie on either side of a kink, or on it, the cotangent is zero."""
    near: Array = np.zeros(z.shape, bool)
    for kink in neighbours.activation_of(conv).kinks:
        margin = np.maximum(bound, _LEAST_MARGIN * z_sums)
        near |= np.abs(z - kink) <= margin + 4 * roundoff(conv.arithmetic) * abs(kink)
    if conv.memory.get("cotangent") == "broadcast":
        near = np.broadcast_to(near.any(axis=0), z.shape)
    return draw.having({"cotangent": np.where(near, 0.0, draw.dy)})
