"""A user's function that stands in for jax.lax.conv_general_dilated."""

from __future__ import annotations

from typing import Any, ClassVar, Mapping

from conformance import Conv

from ..base.calls import Call
from ..base.stand_in import BiasedStandIn
from .adapter import JaxAdapter


class JaxFunction(BiasedStandIn, JaxAdapter):
    optional: ClassVar = {
        "window_strides": {"stride": 1},
        "padding": {"padding": 0},
        "rhs_dilation": {"dilation": 1},
        "dimension_numbers": {
            "layout": ["native", "channels_first"],
            "kernel_layout": ["native", "OIW", "OIHW", "OIDHW"],
        },
        "feature_group_count": {"groups": 1},
    }

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))
        self.namespace = {**self.namespace, "subject": self.subject}

    def call(self, conv: Conv) -> Call:
        return self.subject_call(conv, super().call(conv), bias=False)

    def describe(self, conv: Conv) -> str:
        return self.shown(conv, super().call(conv))
