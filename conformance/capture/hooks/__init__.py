"""Hooks that see the convolutions of a framework, and report them to a watcher.

Each framework's module has `watch_kernels`, which sees every call that reaches a kernel and changes
nothing about how the program runs. It may also have `watch_program`, which sees more of how a call
was written, at the price of slower code.
"""

import contextlib
import importlib
import threading
from collections.abc import Callable, Collection, Iterator
from types import ModuleType
from typing import Any, NamedTuple

from conformance.model.geometry import named_padding, span

FRAMEWORKS = ("torch", "jax", "tensorflow", "keras")
# States a call as the keys of a case. It may raise Unstatable.
Keys = Callable[[], dict[str, Any]]


class Unstatable(Exception):
    """No case can say what this call computes."""


class Source(NamedTuple):
    """Who has made a call."""

    framework: str
    device: str = ""
    # The innermost layer that was running, if any.
    layer: Any = None


class Meeting(NamedTuple):
    """A layer that may be a convolution, with an input that it has met."""

    source: Source
    shape: tuple[int | None, ...]
    dtype: str
    is_channels_last: bool = False
    # The dtype of the autocast that was in force, if any was.
    autocast: str = ""
    # Whether it got more than that one input.
    has_more: bool = False


class Watcher:
    def __init__(self) -> None:
        self._thread = threading.local()

    def computing(self, keys: Keys, checks: Collection[str]) -> None:
        """A kernel is about to compute what these checks compare. Raising prevents that."""

    def called(self, name: str, keys: Keys, source: Source) -> None:
        """The program has made this forward call."""

    def met(self, name: Callable[[], str], meeting: Meeting) -> None:
        """The program has called this layer."""

    def cannot_see(self, what: str) -> None:
        """Some calls will escape the hooks."""

    @property
    def is_muted(self) -> bool:
        return getattr(self._thread, "muted", False)

    @contextlib.contextmanager
    def muted(self) -> Iterator[None]:
        """While a layer runs, the framework under it makes the same call again."""
        before, self._thread.muted = self.is_muted, True
        try:
            yield
        finally:
            self._thread.muted = before


def hooks_of(framework: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{framework}_hooks")


def with_same_named(keys: dict[str, Any]) -> dict[str, Any]:
    """The keys with `same` for their amounts of padding, if those are what it comes to."""
    transposed = keys["op"] == "conv_transpose"
    axes = zip(keys["input"], keys["kernel"], keys["dilation"], keys["stride"], strict=True)
    same = [list(named_padding("same", transposed, n, span(k, d), s)) for n, k, d, s in axes]
    return keys | {"padding": "same"} if keys["padding"] == same and any(map(any, same)) else keys
