"""A user's function that stands in for one of torch.nn.functional's convolutions."""

from __future__ import annotations

import contextlib
from typing import Any, ClassVar, Iterator, Mapping

import torch

from conformance import Conv

from ..base.stand_in import StandIn
from .adapter import TorchAdapter


class TorchStandIn(StandIn, TorchAdapter):
    optional: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "stride": {"stride": 1},
        "padding": {"padding": 0},
        "output_padding": {"output_padding": 0},
        "dilation": {"dilation": 1},
        "groups": {"groups": 1},
    }

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        with torch.enable_grad(), super().settings(conv):
            yield

    def arguments(self, conv: Conv) -> dict[str, Any]:
        """No padding is the default, so it is a number, which every stand-in takes."""
        found = super().arguments(conv)
        return {**found, "padding": (0,) * conv.rank} if found["padding"] == "valid" else found


class TorchFunction(TorchStandIn):
    takes_bias = True

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any, residual: Any = None) -> Any:
        call = self.subject_call(conv, self.call(conv), b is not None)
        return call.run(subject=self.subject, x=x, w=w, b=b, r=residual)

    def describe(self, conv: Conv) -> str:
        return self.shown(conv, self.call(conv)) + self.remark(conv)
