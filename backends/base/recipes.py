"""Collects the source of the methods that an adapter runs, so that a script can run the same.

The host turns each method into a plain function (conformance/triage/quoting.py). For that, a step
and the methods that it calls:

- take `conv` first if at all, and read only plain fields from it;
- reach other code of ours through `self` only, and never through `super()`;
- raise `Unsupported` and `NotChecked` only in an `if` of their own or through `require_dtype`.
  A script leaves those out, and `note_unconnected` too.
"""

from __future__ import annotations

import ast
import inspect
import textwrap
from typing import TYPE_CHECKING, Any, Sequence

from conformance import Conv
from conformance.model.operations import OPERATIONS
from conformance.model.roles import base, symbol
from conformance.worker.views import place_canonical, stored

from .calls import Name

if TYPE_CHECKING:
    from .framework import FrameworkAdapter


STEP_NAME = "fused_step"


def function(signature: str, *lines: str) -> str:
    return "\n    ".join([f"def {signature}:", *lines])


def recipe(
    adapter: FrameworkAdapter, conv: Conv, operation: str, shapes: dict[str, Any]
) -> dict[str, Any]:
    """`shapes` has the shape of each argument, by role, in the adapter's layouts."""
    bias = any(base(role) == "bias" for role in shapes)
    sources, fuser = adapter.written_out(conv, bias), adapter.fuser_for(conv, bias)
    step = first = STEP_NAME if fuser else f"{operation}_step"
    if fuser:
        sources[step] = fuser.source(operation)
    if _overrides(adapter, "compiled"):
        step = f"compiled({step})"
    step = adapter.spelled_step(conv, operation, step)
    run = f"execute({step}, tensors)" if _overrides(adapter, "execute") else f"{step}(*tensors)"
    values = {"output": "mixed" if conv.autocast else "convolve"}
    pending = [first, "static_shape", "convert", "array", "compiled", "execute"]
    pending += [name for name in ("placed", "on_the_mesh") if conv.split and hasattr(adapter, name)]
    pending += [values["output"], *(name for text in sources.values() for name in _members(text))]
    while pending:
        name = pending.pop()
        if name in sources or name in values:
            continue
        attribute = getattr(adapter, name)
        if inspect.ismethod(attribute):
            sources[name] = textwrap.dedent(inspect.getsource(attribute))
            pending += _members(sources[name])
        else:
            values[name] = repr(attribute)
    roles = OPERATIONS[operation].on(conv).arguments
    return {
        "preamble": adapter.preamble(conv),
        "sources": {**sources, stored.__name__: inspect.getsource(stored)},
        "values": values,
        "tensors": [_tensor(adapter, conv, r, shapes[r]) if r in shapes else "None" for r in roles],
        "run": run,
    }


def _overrides(adapter: FrameworkAdapter, name: str) -> bool:
    return sum(name in vars(owner) for owner in type(adapter).__mro__) > 1


def _members(source: str) -> list[str]:
    found = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute))
    return [node.attr for node in found if getattr(node.value, "id", "") == "self"]


def _tensor(adapter: FrameworkAdapter, conv: Conv, role: str, shape: Sequence[int]) -> str:
    name, placement = symbol(role), adapter.placement(conv, role, shape)
    if conv.split:
        return f"placed(convert({name}), {adapter.split_dimensions(conv, role)})"
    storage = f"stored({name}, {placement.strides}, {placement.offset}, {placement.size})"
    view = adapter.view_call(conv, Name(f"convert({storage})"), placement)
    is_dense = placement[:3] == place_canonical(shape, "contiguous")[:3]
    return repr(view) if view and all(shape) and not is_dense else f"convert({name})"
