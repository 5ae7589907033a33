"""A user's function that stands in for one of torch.nn.functional's convolutions."""

from __future__ import annotations

import contextlib
from typing import Any, ClassVar, Iterator, Mapping

import torch

from conformance import Conv

from ..base.calls import Call
from ..base.stand_in import StandIn
from ..torch_adapter import TorchAdapter


class TorchFunction(StandIn, TorchAdapter):
    optional: ClassVar = {
        "stride": {"stride": 1},
        "padding": {"padding": 0},
        "output_padding": {"output_padding": 0},
        "dilation": {"dilation": 1},
        "groups": {"groups": 1},
    }
    takes_bias = True

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        with torch.enable_grad(), super().settings(conv):
            yield

    def call(self, conv: Conv) -> Call:
        """No padding is the default, so it is a number, which every stand-in takes."""
        call = super().call(conv)
        if call.kwargs["padding"] == "valid":
            call.kwargs["padding"] = (0,) * conv.rank
        return call

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        call = self.subject_call(conv, self.call(conv), b is not None)
        return call.run(subject=self.subject, x=x, w=w, b=b)

    def describe(self, conv: Conv) -> str:
        return self.shown(conv, self.call(conv)) + self.remark(conv)
