"""Answers requests by calling one adapter."""

from __future__ import annotations

import contextlib
import inspect
import os
import platform
from importlib import metadata
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from conformance.model.adapter import SLIPS, Adapter, NotChecked, Unsupported
from conformance.model.conv import Conv
from conformance.model.dtypes import DTYPES, carrier
from conformance.model.operations import FORWARD, OPERATIONS, Operation
from conformance.model.replies import Reply
from conformance.worker.errors import explain
from conformance.worker.heap import nonzero_memory
from conformance.worker.views import strided
from conformance.worker.wire import NUMERIC_KINDS

if TYPE_CHECKING:
    from conformance.model.adapter import Array


def introduce(adapter: Adapter, packages: Sequence[str] = ()) -> dict[str, Any]:
    """What the host needs to know of a started adapter."""
    operations = [name for name in OPERATIONS if _implements(adapter, name)]
    if FORWARD.name not in operations:
        raise TypeError(f"{type(adapter).__name__} has no forward method")
    for name in operations:
        try:
            inspect.signature(getattr(adapter, name)).bind("conv", *OPERATIONS[name].arguments)
        except TypeError:
            wanted = list(inspect.signature(getattr(Adapter, name)).parameters)
            raise TypeError(f"{name} must take the arguments {wanted}") from None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = {"python": platform.python_version(), "numpy": np.__version__, **adapter.versions()}
    for package in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.setdefault(package, metadata.version(package))
    return {
        "operations": operations,
        "versions": {str(name): str(version) for name, version in versions.items()},
        "threads": adapter.threads() or cores,
        **adapter._introduction(),
    }


def _implements(adapter: Adapter, name: str) -> bool:
    return getattr(type(adapter), name) not in (None, getattr(Adapter, name))


def answer(
    adapter: Adapter, request: str, conv: Conv, arrays: Sequence[Array | None], **details: Any
) -> Reply:
    """A request is an operation's name, `describe`, or `recipe`."""
    try:
        if request == "describe":
            described = adapter.describe(conv)
            layouts = getattr(described, "layouts", None)
            facts = {"call": str(described), "layouts": layouts and [layouts.data, layouts.kernel]}
            return Reply("ok", facts=facts)
        if request == "recipe":
            return Reply("ok", facts=adapter._recipe(conv, **details))
        # With no sample or no output position the right gradients are zeros, as fresh memory is.
        empty = 0 in (conv.batch, *conv.output)
        with nonzero_memory() if empty else contextlib.nullcontext():
            return _perform(adapter, OPERATIONS[request], conv, arrays)
    except Unsupported as error:
        return Reply("unsupported", str(error)[:2000] or "no reason given")
    except Exception as error:
        status = "broken" if isinstance(error, (*SLIPS, NotChecked)) else "raised"
        return Reply(status, explain(error))


def _perform(
    adapter: Adapter, operation: Operation, conv: Conv, arrays: Sequence[Array | None]
) -> Reply:
    given = [
        None if array is None else strided(conv.memory.get(role, "contiguous"), array.copy())
        for role, array in zip(operation.arguments, arrays)
    ]
    returned = getattr(adapter, operation.name)(conv, *given)
    if not operation.results:
        shape = None if returned is None else [-1 if n is None else int(n) for n in returned]
        return Reply("ok", shape=shape)
    changed = [
        role
        for role, before, after in zip(operation.arguments, arrays, given)
        if before is not None and not np.array_equal(before, after)  # type: ignore[arg-type]
    ]
    return Reply("ok", arrays=_results(operation, returned), changed=changed)


def _results(operation: Operation, returned: Any) -> list[Array | None]:
    count = len(operation.results)
    if count == 1:
        returned = [returned]
    elif not isinstance(returned, (tuple, list)) or len(returned) != count:
        kind = type(returned).__name__
        raise NotChecked(f"{operation.name} must return {count} values, not a {kind}")
    return [None if value is None else _array(operation, value) for value in returned]


def _array(operation: Operation, value: Any) -> Array:
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        array: Array = np.asarray(value)
        if array.dtype.name in DTYPES:
            return array.astype(carrier(array.dtype.name), copy=False)
        if array.dtype.kind in NUMERIC_KINDS:
            return array
    kind = type(value).__name__
    raise NotChecked(f"{operation.name} returned a {kind}, which is not an array of numbers")
