"""Causal convolutions in the two calling conventions: causal-conv1d's and that of fla."""

from __future__ import annotations

import dis
import inspect
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from conformance import Conv
from conformance.model.adapter import Inexpressible
from conformance.model.operations import OPERATIONS, STEP
from conformance.model.roles import base
from conformance.worker.loading import load_object
from conformance.worker.service import arena_of

from ..base.framework import by_step
from ..base.fusers import Fuser
from ..base.recipes import function as source_of
from .adapter import TorchAdapter
from .causal_limits import limit_broken
from .function import TorchStandIn

# How a dense state is laid out anew as each kind of view.
_VIEWS = {
    "sliced": ["s.repeat_interleave(2, -1)[..., ::2]"],
    "transposed": ["s.transpose(1, 2).contiguous().transpose(1, 2)"],
    "offset": ["F.pad(s.flatten(), (1, 0))[1:].view(s.shape)"],
    "channel_slice": ["F.pad(s, (0, 0, 1, 2))[:, 1:-2]"],
}
_ALONG_THE_AXIS = ("input", "residual", "cotangent", "output")


class _Convention(Fuser):
    """Its source calls `causal_conv1d` and `causal_conv1d_update`."""

    writes_all = True
    # For each neighbour, the keyword by which the function gets it.
    keywords: ClassVar[Mapping[str, str]]

    def main_call(self) -> str:
        conv, words = self.conv, ["x", "w[:, 0]"]
        words += ["b"] * (self.bias or self.adapter.needs_bias_argument)
        values = {"state": "s", "final_state": "True", "sequences": "packing"}
        words += [f"{self.keywords[n]}={v}" for n, v in values.items() if getattr(conv, n)]
        return self._call("causal_conv1d", words)

    def step_call(self, *words: str) -> str:
        return self._call("causal_conv1d_update", list(words))

    def _call(self, function: str, words: list[str]) -> str:
        words += ["residual=r"] * bool(self.conv.residual)
        if self.adapter.has_keyword(function, "activation"):
            words.append(f"activation={self.conv.activation!r}")
        return f"{function}({', '.join(words)})"


class CausalConv1dFuser(_Convention):
    """x is (batch, channels, length), and the state as long as it need be."""

    keywords: ClassVar = {
        "state": "initial_states",
        "final_state": "return_final_states",
        "sequences": "seq_idx",
    }

    def body(self, operation: str) -> list[str]:
        if operation == STEP.name:
            return [f"return [{self.step_call('x', 's', 'w[:, 0]', 'b')}, s]"]
        lines, lengths = [], list(self.conv.sequences or ())
        if lengths:
            turns = self.adapter.turns(self.conv)
            rows = [lengths[turn:] + lengths[:turn] for turn in turns]
            lines = [
                f"numbers = [np.repeat(np.arange({len(lengths)}), row) for row in {rows}]",
                "packing = torch.tensor(np.array(numbers, np.int32), device=x.device)",
            ]
        call = self.main_call()
        return [*lines, f"return list({call})" if self.conv.final_state else f"return [{call}]"]


class FlaFuser(_Convention):
    """x is (batch, length, channels), and the state has one sample more than is read."""

    keywords: ClassVar = {
        "state": "initial_state",
        "final_state": "output_final_state",
        "sequences": "cu_seqlens",
    }

    def body(self, operation: str) -> list[str]:
        conv = self.conv
        lines = ["x = x.transpose(1, 2)", *["r = r.transpose(1, 2)"] * bool(conv.residual)]
        if conv.state:
            # Its first sample is not zero, so that a kernel which reads it is caught.
            lines.append("s = torch.cat([-s[..., :1].detach(), s], -1).contiguous()")
            lines += [f"s = {view}" for view in _VIEWS.get(conv.memory.get("state", ""), [])]
        if conv.sequences:
            ends = [0, *itertools.accumulate(conv.sequences)]
            lines.append(f"packing = torch.tensor({ends}, dtype=torch.int32, device=x.device)")
        call = self.main_call()
        if operation == STEP.name:
            call = self.step_call("x", "s", "weight=w[:, 0]", "bias=b")
        results = "y.transpose(1, 2)" + ", f[..., 1:]" * conv.final_state
        return [*lines, f"y, f = {call}", f"return [{results}]"]


class CausalAdapter(TorchAdapter):
    """Every call goes through the fuser, which is one of the conventions."""

    fuser: ClassVar[type[_Convention]]
    output_shape = forward_mode = second_order = None  # type: ignore[assignment]
    per_sample = ensemble = None  # type: ignore[assignment]
    step = by_step(STEP.name)
    autocast = needs_bias_argument = False

    def has_keyword(self, function: str, keyword: str) -> bool:
        return True

    def channels_last(self, conv: Conv, role: str) -> bool:
        if base(role) in ("kernel", "bias") or conv.layout == "channels_first":
            return False
        stateful = conv.state or conv.final_state or conv.sequences
        return bool(conv.layout == "channels_last" or stateful or self.fuser is FlaFuser)

    def describe(self, conv: Conv) -> str:
        return self.fuser(self, conv, bias=True).main_call() + self.remark(conv)

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        """The fuser's source has the whole call, so a script needs neither of these."""
        return {name: source_of(f"{name}(self)", "pass") for name in ("convolve", "static_shape")}


class _CausalStandIn(TorchStandIn, CausalAdapter):
    """Options: `function`, and `step`."""

    optional: ClassVar = {}
    takes_bias = True

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        others = dict(options or {})
        step = others.pop("step", None)
        super().__init__(others)
        update = load_object(step) if isinstance(step, str) else step
        if step is None:
            self.step = None
        elif not callable(update):
            raise TypeError(f"{step} is not a function")
        functions = {"causal_conv1d": self.subject, "causal_conv1d_update": update}
        self.namespace = {**self.namespace, **functions}
        self.needs_bias_argument = not self._binds(2, {})

    def has_keyword(self, function: str, keyword: str) -> bool:
        return _has_keyword(self.namespace[function], keyword, self.fuser is FlaFuser)

    def _introduction(self) -> dict[str, Any]:
        keywords = {**self.fuser.keywords, "activation": "activation", "residual": "residual"}
        offered = [n for n, word in keywords.items() if self.has_keyword("causal_conv1d", word)]
        return {**super()._introduction(), "neighbours": offered, "has_base": False}

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        """A wrapper that passes on any keyword may pass it to a function that lacks it."""
        try:
            return super().perform(conv, name, tensors)
        except TypeError as error:
            lacking = re.search(r"unexpected keyword argument '(\w+)'", str(error))
            if lacking and lacking[1] in (*self.fuser.keywords.values(), "activation", "residual"):
                raise Inexpressible(f"it has no argument {lacking[1]}") from None
            raise


class CausalConv1dFunction(_CausalStandIn):
    fuser = CausalConv1dFuser

    def turns(self, conv: Conv) -> list[int]:
        """For each row of `seq_idx`, how many of the case's sequences move from its start to its
        end. Sequences do not see each other, so the results only move with them."""
        fixed = arena_of(self).lean or "broadcast" in map(conv.memory.get, _ALONG_THE_AXIS)
        return [0 if fixed else row % len(conv.sequences or [0]) for row in range(conv.batch)]

    def evaluate(self, conv: Conv, name: str, arrays: Sequence[Any]) -> list[Any]:
        starts = [sum((conv.sequences or ())[:turn]) for turn in self.turns(conv)]
        if not any(starts):
            return super().evaluate(conv, name, arrays)

        def turned(role: str, array: Any, way: int) -> Any:
            if array is None or base(role) not in _ALONG_THE_AXIS or len(array) != conv.batch:
                return array
            return np.stack([np.roll(row, way * start, -1) for row, start in zip(array, starts)])

        operation = OPERATIONS[name].on(conv)
        given = [turned(role, array, -1) for role, array in zip(operation.arguments, arrays)]
        results = super().evaluate(conv, name, given)
        return [turned(role, array, 1) for role, array in zip(operation.results, results)]

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        """A function may refuse what the package refuses. If it computes that, it is judged."""
        by_role = dict(zip(OPERATIONS[name].on(conv).arguments, tensors))
        try:
            return super().perform(conv, name, tensors)
        except (AssertionError, NotImplementedError, RuntimeError, ValueError):
            if limit := limit_broken(conv, by_role, name == STEP.name):
                raise Inexpressible(f"like causal-conv1d, it needs {limit}") from None
            raise


class FlaFunction(_CausalStandIn):
    fuser = FlaFuser


def _has_keyword(function: Any, keyword: str, takes_residual: bool) -> bool:
    """With `**kwargs`, a function has the keywords that it looks up. If it passes them on, it has
    those of its convention. `takes_residual` is whether the residual is one of those."""
    conventional = takes_residual or keyword != "residual"
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return conventional
    if keyword in parameters or all(one.kind != one.VAR_KEYWORD for one in parameters.values()):
        return keyword in parameters
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or keyword in code.co_consts:
        return conventional or code is not None
    # A call with ** is this instruction, in every Python that we run on.
    passes_on = any(step.opname == "CALL_FUNCTION_EX" for step in dis.get_instructions(code))
    return conventional and passes_on
