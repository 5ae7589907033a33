"""Calls a subject on zeros, to see what its code does on a case. No value is compared."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from conformance.checks.registry import REGISTRY
from conformance.checks.reuse import REUSE
from conformance.errors import InputError
from conformance.generation import cost
from conformance.model.adapter import CannotCheck
from conformance.model.dtypes import carrier
from conformance.model.operations import BACKWARD, FORWARD, OPERATIONS, STEP
from conformance.model.replies import Reply
from conformance.model.roles import base, is_stack, is_wanted
from conformance.oracle.definition import Array
from conformance.running.runner import Runner
from conformance.spec.case import Case
from conformance.worker.tracing.trace import JUMP, UNKNOWN_OPERATOR

# The signs of `left - right` that an operator does not tell apart.
Outcome = tuple[int, ...]
OUTCOMES: dict[str, list[Outcome]] = {
    "==": [(0,), (-1, 1)],
    JUMP: [(0,), (-1, 1)],
    "<": [(-1,), (0, 1)],
    "<=": [(-1, 0), (1,)],
    UNKNOWN_OPERATOR: [(0,), (-1,), (1,)],
}
_OUTCOME = {(op, sign): one for op, all_ in OUTCOMES.items() for one in all_ for sign in one}


def work(case: Case) -> int:
    """Libraries take long to plan for a huge stride or dilation, however small the case is."""
    conv = case.conv
    return cost.work(case) + 1000 * max(*conv.stride, *conv.dilation, *map(max, conv.padding))


class Call(NamedTuple):
    operation: str
    # Empty in training.
    mode: str = ""


DESCRIBE = Call("describe")


class Comparison(NamedTuple):
    """What the subject has compared at one site of its code."""

    site: str
    operator: str
    left: list[int]
    right: list[int]
    # If it is not 0, the remainder of the left side is compared.
    modulus: int

    @property
    def outcome(self) -> Outcome:
        left = [self.left[0] % self.modulus] if self.modulus else self.left
        return _OUTCOME[self.operator, (left > self.right) - (left < self.right)]


@dataclass(eq=False)
class Probe:
    """One call on one case."""

    case: Case
    call: Call
    # The names of the branches and the lines that ran, and of the outcomes of its comparisons.
    ran: frozenset[str] = frozenset()
    compared: Sequence[Comparison] = ()
    # What went wrong in it, in a few words, if anything did.
    trouble: str = ""

    @functools.cached_property
    def work(self) -> int:
        return work(self.case)


@dataclass
class Prober:
    runner: Runner
    cover: bool | Sequence[str]
    # Told of each case before it is called.
    announce: Callable[[Case], None] = lambda case: None
    # Of the code that has been entered: its branches, and by name each line's file and number.
    branches: set[str] = field(default_factory=set)
    lines: dict[str, tuple[str, int]] = field(default_factory=dict)
    # The sites that count through a loop.
    loops: set[str] = field(default_factory=set)
    _has_begun: bool = False

    def calls(self, case: Case) -> Iterator[Call]:
        """Those that the case's checks would make, apart from their repeats."""
        info = self.runner.executor().info
        mode = info.inference_modes[0] if info.forward_only and info.inference_modes else ""
        names = [FORWARD.name, *(REGISTRY[check].operation.name for check in case.checks)]
        for name in dict.fromkeys(names):
            is_plain = name not in ("output_shape", STEP.name)
            if name in info.operations and is_plain and (case.conv.wrt or name != BACKWARD.name):
                yield Call(name, mode)
        if REUSE.name in case.checks and FORWARD.name in info.operations:
            yield from (Call(FORWARD.name, one) for one in info.inference_modes + info.mixed_modes)

    def probe(self, case: Case, call: Call) -> Probe:
        self.announce(case)
        roles = OPERATIONS[call.operation].on(case.conv).arguments
        executor, arrays = self.runner.executor(), [_zeros(case, role) for role in roles]
        request = {"cover": self.cover, "anew": not self._has_begun}
        reply = executor.call(call.operation, case.conv, arrays, mode=call.mode, trace=request)
        if reply.kind == CannotCheck.__name__:
            raise InputError(reply.text)
        facts, self._has_begun = reply.facts.get("trace", {}), True
        self.branches.update(facts.get("branches", ()))
        self.lines.update({name: tuple(place) for name, place in facts.get("lines", {}).items()})
        self.loops.update(map(_bare, facts.get("loops", ())))
        compared = [Comparison(*one) for one in facts.get("compared", ())]
        # The last part of a condition may have no jump, and a compiler may take all jumps out.
        outcomes = (f"{one.site} {one.outcome}" for one in compared if one.operator != JUMP)
        ran = frozenset([*facts.get("ran", ()), *outcomes])
        return Probe(case, call, ran, compared, _trouble(case, reply))

    def is_in_loop(self, name: str) -> bool:
        """Whether a site, or an outcome of one, counts through a loop."""
        return _bare(name) in self.loops


class ImplementationProber(Prober):
    """For a binary that names the implementation which it chooses. Each name is a branch."""

    def probe(self, case: Case, call: Call) -> Probe:
        reply = self.runner.executor().call(call.operation, case.conv, bias=case.bias)
        names = {
            name for one in reply.facts.get("variants", ()) for name in one.split(", ") if name
        }
        self.branches |= names
        return Probe(case, call, frozenset(names), trouble=_trouble(case, reply))


@functools.lru_cache(maxsize=1 << 16)
def _bare(site: str) -> str:
    """Without its context and its outcome."""
    return re.sub(r"(<[\d:<=>]*)?( \([-\d, ]+\))?$", "", site)


def _zeros(case: Case, role: str) -> Array | None:
    if not is_wanted(role, case.conv) or (base(role) == "bias" and not case.bias):
        return None
    shape = [2] * is_stack(role) + [max(size, 0) for size in case.shape(role)]
    return np.zeros(shape, carrier(case.conv.dtype))


def _trouble(case: Case, reply: Reply) -> str:
    if reply.out_of_bounds:
        return "out of bounds"
    is_allowed = reply.status == "raised" and case.may_be_refused
    return "" if reply.status in ("ok", "unsupported") or is_allowed else reply.kind or reply.status
