"""A layer of a model, put in the terms of `assert_conforms`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Stated:
    subject: Any
    like: str
    # The case: the convolution that it computes on the input that it met.
    keys: Mapping[str, Any]
    # A call that checks it alone.
    repeat: str
    # Further options of its adapter, such as `kernel`.
    options: Mapping[str, Any] = field(default_factory=dict)
    # Whether it is the framework's own layer, unchanged, so that its equals need no check.
    is_stock: bool = False
