"""What is found out about a layer by calling it: how it pads, and which kernel it uses."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from conformance.checks.output import OUTPUT
from conformance.config.offer import Offer
from conformance.errors import GaveUp, NeedsKernel
from conformance.generation.sequence import Generator
from conformance.judging.tolerance import ROUNDINGS
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier, rounded, roundoff
from conformance.model.operations import FORWARD
from conformance.oracle import neighbours
from conformance.oracle.definition import Array, forward
from conformance.oracle.draws import Draw, generator, planned_draws
from conformance.running.trials.requests import perform
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, read_condition

if TYPE_CHECKING:
    from conformance.running.runner import Runner

Kernel = Literal["own", "other", "none", "unknown"]
_FURTHER_CASES = 6
# A kernel is fitted to this many output channels, with up to so many unknowns and calls.
_CHANNELS, _MOST_UNKNOWNS, _MOST_CALLS = 8, 400, 100
_STRIDED = read_condition(
    {"op": "conv", "stride": {"min": 2}, "input": {"min": 4}, "expect": "none"}
)
_CAUSAL = read_condition({"padding": "causal"})
_FRAMES = read_condition({"padding": "causal_frames"})


def with_its_causal_padding(runner: "Runner", offer: Offer) -> Offer:
    """With a stride there are two causal paddings. A layer is held to the one that it follows."""

    def passes(padding: Condition) -> bool:
        # On some lengths, other paddings come to the same.
        cases = _some_cases(offer, padding & _STRIDED, _FURTHER_CASES)
        outputs = (runner.attempt(case).checks.get(OUTPUT.name) for case in cases)
        return bool(cases) and all(check and check.verdict == "pass" for check in outputs)

    if offer.scope and passes(_FRAMES) and not passes(_CAUSAL):
        return replace(offer, scope=offer.scope & _FRAMES)
    return offer


def require_own_kernel(runner: "Runner", case: Case) -> bool:
    """For a case whose output is wrong. Raises NeedsKernel if the layer is, as a rule, an exact
    convolution with another kernel than its own. If it is that only now and then, it is wrong.
    Tells whether the case could settle that."""
    if (kernel := _kernel_used(runner, case)) != "other":
        return kernel == "none"
    further = _some_cases(runner.offer, read_condition({}), _FURTHER_CASES)
    found = [_kernel_used(runner, one) for one in further]
    if "none" not in found and found.count("other") >= found.count("own"):
        raise NeedsKernel(
            "its output is an exact convolution, but with another kernel than the one it holds. "
            "If it derives that kernel on purpose, say how, as in "
            "kernel=lambda layer: standardised(layer.weight). If not, that is its fault"
        )
    return True


def _some_cases(offer: Offer, condition: Condition, count: int) -> list[Case]:
    """Plain ones, with the output as their only check."""
    assert offer.scope
    condition &= read_condition({"after": False, "autocast": "none", "data": ["integers", "real"]})
    for precise in {"dtype": ["float32", "float64"]}, {}:
        narrow = replace(
            offer, written_scope=None, scope=offer.scope & condition & read_condition(precise)
        )
        try:
            cases = itertools.islice(_first_round(narrow), count)
            if found := [replace(case, checks=(OUTPUT.name,)) for case in cases]:
                return found
        except GaveUp:
            continue
    return []


def _first_round(offer: Offer) -> Iterator[Case]:
    return itertools.chain.from_iterable(itertools.islice(Generator(offer).rounds(), 1))


def _kernel_used(runner: "Runner", case: Case) -> Kernel:
    """Fits a kernel to the layer's outputs. Few input channels are lit, so it has few unknowns."""
    conv, rng = case.conv, generator(case, "survey")
    per_group, taps = conv.in_channels // conv.groups, math.prod(conv.kernel)
    lit = rng.permutation(per_group)[: 3 if taps < 32 else 1]
    equations = conv.batch * math.prod(conv.output)
    calls = math.ceil(8 * (len(lit) * taps + 1) / max(equations, 1))
    is_linear = conv.activation in (None, "relu", "leaky_relu") and not conv.residual
    if (
        case.separable
        or not (equations and is_linear)
        or taps > _MOST_UNKNOWNS
        or calls > _MOST_CALLS
    ):
        return "unknown"
    draw = planned_draws(replace(case, data=("real",), literals={}, cotangent="random"))[0]
    x = np.zeros((calls, conv.batch, conv.groups, per_group, *conv.input))
    x[:, :, :, lit] = rounded(rng.uniform(-2, 2, x[:, :, :, lit].shape), conv.arithmetic)
    outputs = [_output(runner, conv, draw, one.reshape(conv.shape("input"))) for one in x]
    if not all(y.size for y in outputs):
        return "none"

    stacked = replace(conv, batch=calls * conv.batch)
    y, x = np.concatenate(outputs), x.reshape(-1, *x.shape[2:])
    z = neighbours.argument(stacked, draw.having({"input": x.reshape(stacked.shape("input"))}))
    # Behind such an activation, a positive output is the convolution's own.
    seen = y > 0 if conv.activation else np.ones(y.shape, bool)
    unit = max(roundoff(conv.arithmetic), roundoff("float32"))
    noise = ROUNDINGS * unit * np.abs(y).max(initial=0)
    if not np.isfinite(noise):
        return "none"
    differences = [(y - z)[:, n][seen[:, n]] for n in range(conv.out_channels)]
    # A constant difference is one of the bias.
    differing = [n for n, d in enumerate(differences) if d.size and np.ptp(d) > noise]
    if not differing:
        return "own"
    if len(differing) < conv.out_channels and len(differing) <= max(conv.out_channels // 4, 1):
        return "none"
    for channel in differing[:_CHANNELS]:
        windows = _windows(conv, x[:, channel * conv.groups // conv.out_channels][:, lit])
        design = np.moveaxis(windows, 1, -1)[seen[:, channel]][: 64 * _MOST_UNKNOWNS]
        design, wanted = np.c_[design, np.ones(len(design))], differences[channel][: len(design)]
        if np.abs(design @ np.linalg.lstsq(design, wanted, rcond=None)[0] - wanted).max() > noise:
            return "none"
    return "other"


def _output(runner: "Runner", conv: Conv, draw: Draw, x: Array) -> Array:
    """It is empty if the layer gives none of the right shape."""
    conv = replace(conv, memory=dict.fromkeys(conv.memory, "contiguous"))
    executor = runner.executor()
    modes = executor.info.inference_modes[:1] if executor.info.forward_only else []
    arrays = [a if a is None else a.astype(carrier(conv.dtype)) for a in (x, draw.w, draw.b)]
    reply = perform(executor, FORWARD, conv, arrays, mode="".join(modes), may_keep_float32=True)
    fits = reply.ok and reply.arrays[0].shape == conv.shape("output")
    return np.asarray(reply.arrays[0], np.float64) if fits else np.zeros(0)


def _windows(conv: Conv, x: Array) -> Array:
    """The output of each kernel that has a single 1, as the channels of one output."""
    unknowns = x.shape[1] * math.prod(conv.kernel)
    ones = np.eye(unknowns).reshape(unknowns, x.shape[1], *conv.kernel)
    alone = replace(
        conv.bare, batch=len(x), groups=1, in_channels=x.shape[1], out_channels=unknowns
    )
    return forward(alone, x, ones.swapaxes(0, 1) if conv.transposed else ones)
