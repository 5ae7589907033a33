"""Tells a framework's "not implemented" from its faults, and from the adapter's own."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from conformance import Adapter, Conv, Unsupported
from conformance.model.adapter import Fault, NotChecked
from conformance.model.dtypes import is_carried
from conformance.worker.errors import message
from conformance.worker.service import arena_of


class Refusing:
    # The framework's own ways of saying "not implemented", searched for in "Type: message".
    # Group 1 is the reason.
    refusals: tuple[str, ...] = ()

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        """Some messages mean "not implemented" for one sort of case, and a fault for any other."""
        return self.refusals

    @contextlib.contextmanager
    def refusing(self, conv: Conv, operation: str) -> Iterator[None]:
        try:
            yield
        except (Unsupported, NotChecked):
            raise
        except Exception as error:
            text = message(error)
            for pattern in self.refusals_for(conv, operation):
                found = re.search(pattern, text, re.DOTALL)
                if found:
                    raise Unsupported(" ".join(found[1].split())) from None
            raise

    @contextlib.contextmanager
    def beside_the_call(self, conv: Conv, doing: str) -> Iterator[None]:
        """Only the convolution's own call can refuse a request."""
        try:
            with self.refusing(conv, "forward"):
                yield
        except (Unsupported, NotChecked):
            raise
        except Exception as error:
            raise NotChecked(f"{doing} raised {message(error)[:500]}") from None


def require_dtype(conv: Conv, name: str) -> None:
    """A dtype that travels in a wider one would hide a framework that returned the wider one."""
    if conv.autocast and conv.dtype not in name:
        raise Fault(
            "dtype", f"under autocast a gradient is {name}, where its operand is {conv.dtype}"
        )
    if is_carried(conv.dtype) != ("bfloat16" in name):
        raise Fault("dtype", f"it returned {name} for {conv.dtype} operands")


def note_unconnected(adapter: Adapter, gradients: Sequence[Any]) -> None:
    """None is where the framework has found no way back from the output."""
    arena_of(adapter).cut = [place for place, found in enumerate(gradients) if found is None]
