"""Sets PyTorch's global switches for one call, and puts them back as they were."""

from __future__ import annotations

import contextlib
from operator import attrgetter
from typing import Any, Iterator, Mapping

import torch

# Since torch 2.9, these stand beside the two `allow_tf32`. Those raise when they are read after a
# program has set these, and setting those changes these.
_PRECISIONS = (
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "cuda.matmul.fp32_precision",
)
_LEGACY = ("cudnn.allow_tf32", "cuda.matmul.allow_tf32")


def tf32_switches(allowed: bool) -> dict[str, Any]:
    """Both sets, so that they agree and either can be read."""
    switches: dict[str, Any] = dict.fromkeys(_LEGACY, allowed)
    if hasattr(torch.backends, "fp32_precision"):
        switches.update(dict.fromkeys(_PRECISIONS, "tf32" if allowed else "ieee"))
    return switches


@contextlib.contextmanager
def switched(switches: Mapping[str, Any]) -> Iterator[None]:
    """The switches go by their names under torch.backends, and are restored in their order."""
    before = {path: _read(path) for path in switches}
    _write(switches)
    try:
        yield
    finally:
        _write(before)


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before, warn_only=warn_only)


def _read(path: str) -> Any:
    try:
        return attrgetter(path)(torch.backends)
    except RuntimeError:
        # The program uses the new switches, so the old one has its default.
        return path == _LEGACY[0]


def _write(switches: Mapping[str, Any]) -> None:
    for path, value in switches.items():
        group, _, name = path.rpartition(".")
        setattr(attrgetter(group)(torch.backends), name, value)
