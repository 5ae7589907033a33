"""Answers the host's requests by calling one adapter."""

from __future__ import annotations

import contextlib
import inspect
import os
import platform
import traceback
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np

from conformance.adapter import Adapter, Conv, NotChecked, Unsupported
from conformance.worker.heap import nonzero_memory
from conformance.worker.methods import ARGUMENTS, SLIPS
from conformance.worker.views import strided
from conformance.worker.wire import NUMERIC_KINDS, decode_conv

if TYPE_CHECKING:
    from conformance.adapter import Array

    Reply = tuple[dict[str, Any], list[Array | None]]


class _BadReturn(Exception):
    pass


def introduce(adapter: Adapter, packages: list[str]) -> dict[str, Any]:
    """What the host needs to know of a started adapter."""
    methods = [
        name
        for name in ARGUMENTS
        if getattr(type(adapter), name) not in (None, getattr(Adapter, name))
    ]
    if "forward" not in methods:
        raise TypeError(f"{type(adapter).__name__} has no forward method")
    for name in methods:
        try:
            inspect.signature(getattr(adapter, name)).bind("conv", *ARGUMENTS[name])
        except TypeError:
            wanted = str(list(inspect.signature(getattr(Adapter, name)).parameters))
            raise TypeError(f"{name} must take the arguments {wanted}") from None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = {"python": platform.python_version(), "numpy": np.__version__, **adapter.versions()}
    for package in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.setdefault(package, metadata.version(package))
    return {
        "methods": methods,
        "versions": {str(name): str(version) for name, version in versions.items()},
        "device": str(adapter.options.get("device", "cpu")),
        "threads": adapter.threads() or cores,
    }


def answer(adapter: Adapter, request: dict[str, Any], arrays: list[Array | None]) -> Reply:
    conv = decode_conv(request["conv"])
    try:
        if request["method"] == "describe":
            call = adapter.describe(conv)
            recipe = getattr(call, "recipe", None)
            return {"status": "ok", "call": str(call), "recipe": recipe and recipe()}, []
        # With no sample or no output position the right gradients are zeros, as fresh memory is.
        empty = 0 in (conv.batch, *conv.output)
        with nonzero_memory() if empty else contextlib.nullcontext():
            return _call(adapter, request["method"], conv, arrays)
    except Unsupported as error:
        return {"status": "unsupported", "text": str(error)[:2000] or "no reason given"}, []
    except _BadReturn as error:
        return {"status": "broken", "text": f"{request['method']} {error}"}, []
    except Exception as error:
        status = "broken" if isinstance(error, (*SLIPS, NotChecked)) else "raised"
        return {"status": status, "text": explain(error)}, []


def explain(error: BaseException) -> str:
    """The exception and the innermost line of Python that it came through."""
    text = f"{type(error).__name__}: {str(error).strip()[:2000]}"
    for frame in traceback.extract_tb(error.__traceback__)[-1:]:
        text += f"\n(raised at {os.path.basename(frame.filename)}:{frame.lineno})"
    return text.encode(errors="replace").decode()


def _call(adapter: Adapter, method: str, conv: Conv, arrays: list[Array | None]) -> Reply:
    names = ARGUMENTS[method]
    given = [
        None if array is None else strided(conv.memory.get(name, "contiguous"), array.copy())
        for name, array in zip(names, arrays)
    ]
    returned = getattr(adapter, method)(conv, *given)
    if method == "output_shape":
        shape = None if returned is None else [-1 if n is None else int(n) for n in returned]
        return {"status": "ok", "shape": shape}, []
    if method in ("forward", "forward_mode"):
        returned = [returned]
    elif not isinstance(returned, (tuple, list)) or len(returned) != 3:
        raise _BadReturn(f"must return three values, not a {type(returned).__name__}")
    changed = [
        name
        for name, before, after in zip(names, arrays, given)
        if before is not None and not np.array_equal(before, after)  # type: ignore[arg-type]
    ]
    return {"status": "ok", "changed": changed}, [_array(value) for value in returned]


def _array(value: Any) -> Array | None:
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError, RuntimeError):
        array: Array = np.asarray(value)
        if array.dtype.name == "bfloat16":
            return array.astype(np.float32)
        if array.dtype.kind in NUMERIC_KINDS:
            return array
    raise _BadReturn(f"returned a {type(value).__name__}, which is not an array of numbers")
