"""Causal convolutions in the two calling conventions: causal-conv1d's and that of fla."""

from __future__ import annotations

import dis
import inspect
import itertools
from collections.abc import Mapping
from typing import Any, ClassVar

from conformance import Conv
from conformance.model.operations import STEP
from conformance.model.roles import base
from conformance.worker.loading import load_object

from ..base.framework import by_step
from ..base.fusers import Fuser
from ..base.recipes import function as source_of
from ..torch_adapter import TorchAdapter
from .function import TorchStandIn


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
            lines = [
                f"numbers = np.repeat(np.arange({len(lengths)}, dtype=np.int32), {lengths})",
                "packing = torch.tensor(numbers, device=x.device).repeat(len(x), 1)",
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
        return _has_keyword(self.namespace[function], keyword)

    def _introduction(self) -> dict[str, Any]:
        keywords = {**self.fuser.keywords, "activation": "activation", "residual": "residual"}
        offered = [n for n, word in keywords.items() if _has_keyword(self.subject, word)]
        return {**super()._introduction(), "neighbours": offered, "has_base": False}


class CausalConv1dFunction(_CausalStandIn):
    fuser = CausalConv1dFuser


class FlaFunction(_CausalStandIn):
    fuser = FlaFuser


def _has_keyword(function: Any, keyword: str) -> bool:
    """Many of these functions take any keyword, and never look at those that they do not name."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return True
    rest = [name for name, one in parameters.items() if one.kind == one.VAR_KEYWORD]
    if keyword in parameters or not rest:
        return keyword in parameters
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is None or any(rest[0] in step.argrepr for step in dis.get_instructions(code))
