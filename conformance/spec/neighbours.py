"""What the neighbours of a convolution need of the rest of its case."""

from typing import Any

from conformance.checks.registry import REGISTRY
from conformance.oracle.magnitudes import is_scalable
from conformance.spec import limits
from conformance.spec.case import Case
from conformance.spec.problems import Contradiction, Problem

# The neighbours that a case with separable data, and one under autocast, may have.
SEPARABLE = {"activation", "sequences"}
AUTOCAST = {"activation", "separate_padding"}


def is_causal(conv: Any) -> bool:
    """Whether each output sample is computed from its own input sample and earlier ones."""
    if conv.rank != 1 or conv.transposed or conv.padding_mode != "zeros" or conv.stride != (1,):
        return False
    return bool(tuple(conv.padding[0]) == (conv.history, 0) and not conv.separate_padding)


def check_neighbours(case: Case) -> None:
    conv, names = case.conv, case.conv.neighbours
    if (
        conv.activation == "clamp"
        and conv.activation_parameters[0] >= conv.activation_parameters[1]
    ):
        raise Problem("activation: a clamp's low must be below its high", "activation")
    _check_causal(case)
    if not names:
        return
    for check in (REGISTRY[name] for name in case.checks):
        if not check.allows_neighbours:
            raise Contradiction(f"the check {check.name} does not go with {names[0]}", "checks")
    for key, has, allowed in (
        ("autocast", conv.autocast, AUTOCAST),
        ("data", case.separable, SEPARABLE),
    ):
        for name in names if has else ():
            if name not in allowed:
                shown = "data=separable" if key == "data" else key
                raise Contradiction(f"{shown} does not go with {name}", key)
    if case.magnitude and not is_scalable(conv):
        text = "a magnitude does not go with a batch norm, or with an activation that bends"
        raise Contradiction(text, "magnitude")
    if conv.operands[3:] and case.literals.keys() & REGISTRY.keys() - {"shape"}:
        raise Problem(f"expect gives values, but the {conv.operands[3]} is drawn", "expect")


def _check_causal(case: Case) -> None:
    conv = case.conv
    asking = {key: key for key in ("state", "sequences") if getattr(conv, key)}
    asking |= {f"the check {c}": "checks" for c in ("final_state", "streaming") if c in case.checks}
    for what, key in asking.items():
        if not is_causal(conv):
            raise Contradiction(
                f"{what} needs a causal convolution: one axis, padding: causal and stride 1, "
                "with no padding_mode and no separate_padding",
                key,
            )
        if key != "sequences" and not conv.history:
            raise Contradiction(f"{what} needs a kernel of 2 or more, as 1 keeps no samples", key)
    if not conv.sequences:
        return
    if len(conv.sequences) > limits.SEQUENCES:
        raise Problem(f"sequences lists more than {limits.SEQUENCES:,} lengths", "sequences")
    if sum(conv.sequences) != conv.input[0]:
        text = (
            f"the sequences add up to {sum(conv.sequences)}, but the input is {conv.input[0]} long"
        )
        raise Contradiction(text, "sequences")
    if (conv.state or conv.final_state) and conv.batch != 1:
        raise Contradiction("each sequence has a state of its own, so the batch must be 1", "batch")
    if "streaming" in case.checks:
        raise Contradiction("the check streaming does not go with sequences", "checks")
