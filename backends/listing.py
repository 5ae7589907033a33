"""Collects the source of the methods that an adapter runs, so that a script can run the same.

The host turns each method into a plain function (conformance/triage/listing.py). For that, a step
and the methods that it calls:

- take `conv` first if at all, and read only plain fields from it;
- reach other code of ours through `self` only, and never through `super()`;
- raise `Unsupported` and `NotChecked` only in an `if` of their own or through `require_dtype`,
  both of which a script leaves out.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from typing import TYPE_CHECKING, Any

from conformance import Conv
from conformance.model.roles import symbol

from .calls import Name

if TYPE_CHECKING:
    from .framework import FrameworkAdapter


def function(signature: str, *lines: str) -> str:
    return "\n    ".join([f"def {signature}:", *lines])


def recipe(
    adapter: FrameworkAdapter, conv: Conv, operation: str, shapes: dict[str, Any]
) -> dict[str, Any]:
    """`shapes` has the shape of each argument, by role, in the adapter's layouts."""
    bias = any(role.startswith("bias") for role in shapes)
    sources = adapter.written_out(conv, bias)
    output = "self.mixed(" if conv.autocast else "self.convolve("
    values: dict[str, str] = {}
    pending = [f"{operation}_step", "static_shape", "convert", "array", "compiled", "execute"]
    pending += re.findall(r"\bself\.(\w+)", "\n".join(sources.values()))
    while pending:
        name = pending.pop()
        attribute = getattr(adapter, name)
        if not inspect.ismethod(attribute):
            values[name] = repr(attribute)
        elif name not in sources:
            source = textwrap.dedent(inspect.getsource(attribute))
            sources[name] = source.replace("self.output(", output)
            pending += re.findall(r"\bself\.(\w+)", sources[name])
    placements = {role: adapter.placement(conv, role, shape) for role, shape in shapes.items()}
    views = {r: adapter.view_call(conv, Name(symbol(r)), p) for r, p in placements.items()}
    return {
        "preamble": adapter.preamble(conv),
        "sources": sources,
        "values": values,
        "placements": placements,
        "views": {role: repr(view) for role, view in views.items() if view},
    }
