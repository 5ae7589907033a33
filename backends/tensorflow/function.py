"""A user's function that stands in for tf.nn.conv2d."""

from __future__ import annotations

import copy
from typing import Any, ClassVar, Mapping

import tensorflow as tf

from conformance import Adapter, Conv
from conformance.model.layouts import Layouts

from ..base.calls import Call, W, X
from ..base.stand_in import BiasedStandIn
from .adapter import TensorFlowAdapter


class TensorFlowFunction(BiasedStandIn, TensorFlowAdapter):
    optional: ClassVar = {
        "strides": {"stride": 1},
        "padding": {"padding": 0},
        "data_format": {"layout": ["native", "channels_last"]},
        "dilations": {"dilation": 1},
    }

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(self.adopt(options))
        self.namespace = {**self.namespace, "subject": self.subject}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, "channels_last", "*IO")

    def call(self, conv: Conv) -> Call:
        return self.subject_call(conv, self.plain_call(conv), bias=False)

    def plain_call(self, conv: Conv) -> Call:
        return Call("tf.nn.conv2d", X, W, **self.arguments(conv))

    def describe(self, conv: Conv) -> str:
        return self.shown(conv, self.plain_call(conv))

    def _base(self) -> Adapter:
        """tf.nn.conv2d itself. The built-in adapter can do more, through other functions."""
        base = copy.copy(self)
        namespace = {**self.namespace, "subject": tf.nn.conv2d}
        vars(base).update(namespace=namespace, _signature=None, _kept=(None, {}))
        return base
