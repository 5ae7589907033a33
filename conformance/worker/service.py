"""Answers requests by calling one adapter."""

from __future__ import annotations

import contextlib
import os
import platform
import sys
from dataclasses import replace
from importlib import metadata
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from conformance.model.adapter import (
    SLIPS,
    Adapter,
    Array,
    Fault,
    Inexpressible,
    NotChecked,
    Unsupported,
    is_built_in,
)
from conformance.model.conv import Conv
from conformance.model.dtypes import DTYPES, carrier, is_carried
from conformance.model.operations import OPERATIONS, STEP, Operation
from conformance.model.outer import Outer
from conformance.model.replies import INEXPRESSIBLE, Reply
from conformance.model.usages import UPDATED
from conformance.worker import separable
from conformance.worker.allocations import poisoned
from conformance.worker.errors import explain, kind_of
from conformance.worker.guards import Arena, has_changed
from conformance.worker.methods import offered_by, operations_of
from conformance.worker.tracing.files import file_filter
from conformance.worker.tracing.python import PythonTracer
from conformance.worker.tracing.trace import Trace
from conformance.worker.views import place_canonical
from conformance.worker.wire import NUMERIC_KINDS

# By these a debugger, alone or under pytest, ends the program.
_QUITTING = ("BdbQuit", "Exit")
# Whether this Python tells which expression an instruction belongs to.
_SHOWS_POSITIONS = sys.version_info >= (3, 11)


def introduce(adapter: Adapter, packages: Sequence[str] = ()) -> dict[str, Any]:
    """What the host needs to know of a started adapter."""
    operations = operations_of(adapter)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    versions = {"python": platform.python_version(), "numpy": np.__version__, **adapter.versions()}
    for package in packages:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions.setdefault(package, metadata.version(package))
    return {
        "operations": operations,
        "versions": {str(name): str(version) for name, version in versions.items()},
        "threads": adapter.threads() or cores,
        "separable": True,
        "views": True,
        "guarded": adapter._shares_guards,
        "users_code": adapter._users_code,
        "traceable": _SHOWS_POSITIONS,
        "untraced": "" if _SHOWS_POSITIONS else "that takes Python 3.11 or later",
        "usages": [] if is_built_in(adapter.backward) else [UPDATED],
        **offered_by(adapter),
        **adapter._introduction(),
    }


def answer(
    adapter: Adapter, request: str, conv: Conv, arrays: Sequence[Array | None], **details: Any
) -> Reply:
    """A request is an operation's name, `describe`, `recipe`, `inspect` or `carry`."""
    arena_of(adapter).parameter_seed = details.pop("parameter_seed", 0)
    arena_of(adapter).rank = details.pop("rank", None)
    if request not in OPERATIONS:
        return _replied(lambda: _tell(adapter, request, conv, arrays, details))
    if details.get("base"):
        adapter = adapter._base()
    arena, factors = arena_of(adapter), details.get("separable")
    operation = OPERATIONS[request].on(conv)
    arena.begin(details.get("unpoisoned", ()), details.get("variant", 0), lean=bool(factors))
    arena.deterministic = bool(details.get("deterministic"))
    arena.usage, arena.mode = details.get("usage", ""), details.get("mode", "")
    arena.may_keep_float32 = bool(details.get("may_keep_float32"))
    arena.is_probe = "trace" in details
    if arena.is_probe:
        reply = _traced(adapter, operation, conv, arrays, **details["trace"])
    else:
        reply = _replied(lambda: _perform(adapter, operation, conv, arrays, factors))
    guarded = _replied(lambda: Reply("ok", out_of_bounds=arena.out_of_bounds()))
    if {reply.status, guarded.status} & {"raised", "broken"} and not _is_usable(adapter):
        text = f"{reply.text or guarded.text}\nthe device is unusable from then on"
        return Reply("crash", text)
    return replace(reply, out_of_bounds=guarded.out_of_bounds)


def _traced(
    adapter: Adapter, operation: Operation, conv: Conv, arrays: Any, cover: Any, anew: bool
) -> Reply:
    """The reply has what the subject's code did, and no results. With `anew`, it describes even
    the code that an earlier run has entered."""

    def perform() -> Reply:
        if anew or "_tracer" not in vars(adapter):
            own = adapter._compiled_tracer()
            vars(adapter)["_tracer"] = own or PythonTracer(file_filter(adapter._subjects(), cover))
        with vars(adapter)["_tracer"].tracing(trace):
            return _perform(adapter, operation, conv, arrays, None)

    trace = Trace()
    return replace(_replied(perform), arrays=(), facts={"trace": trace.facts()})


def _is_usable(adapter: Adapter) -> bool:
    """After an illegal access, CUDA fails every later call of the process."""
    try:
        adapter._probe()
    except Exception:
        return False
    return True


def arena_of(adapter: Adapter) -> Arena:
    if "_arena" not in vars(adapter):
        vars(adapter)["_arena"] = Arena()
    arena: Arena = vars(adapter)["_arena"]
    return arena


def _replied(call: Callable[[], Reply]) -> Reply:
    try:
        return call()
    except Unsupported as error:
        kind = INEXPRESSIBLE if isinstance(error, Inexpressible) else ""
        return Reply("unsupported", str(error)[:2000] or "no reason given", kind)
    except Fault as error:
        return Reply("fault", str(error)[:2000], error.kind)
    except Exception as error:
        if type(error).__name__ in _QUITTING:
            raise
        is_slip = isinstance(error, (*SLIPS, NotChecked))
        return Reply("broken" if is_slip else "raised", explain(error), kind_of(error))


def _tell(
    adapter: Adapter, request: str, conv: Conv, arrays: Sequence[Any], details: dict[str, Any]
) -> Reply:
    if request in ("inspect", "carry"):
        arena_of(adapter).begin(())
        arena_of(adapter).mode = details["mode"]
        if request == "carry":
            return Reply("ok", arrays=[adapter._carry(conv, details["bias"], *arrays)])
        operands, found = adapter._inspect(conv, details["bias"])
        return Reply("ok", arrays=operands, facts=found)
    if request == "recipe":
        arena_of(adapter).begin((), details.pop("variant", 0))
        arena_of(adapter).deterministic = details.pop("deterministic", False)
        return Reply("ok", facts=adapter._recipe(conv, **details))
    described = adapter.describe(conv)
    layouts = getattr(described, "layouts", None)
    facts = {"call": str(described), "layouts": layouts and [layouts.data, layouts.kernel]}
    variants = list(adapter._variants(conv, details.get("bias", False)))
    return Reply("ok", facts={**facts, "variants": variants})


def _perform(
    adapter: Adapter,
    operation: Operation,
    conv: Conv,
    arrays: Sequence[Any],
    factors: dict[str, Any] | None,
) -> Reply:
    """With `factors`, the arrays are the vectors of the arguments and of the expected results."""
    arena, method = arena_of(adapter), getattr(adapter, operation.name)
    if factors:
        arrays = separable.unpacked(arrays, factors["ranks"], conv.dtype)

    def placed(role: str, array: Array | Outer) -> Array | Outer:
        if not is_built_in(method):
            memory = conv.memory.get(role, "contiguous")
            return arena.place(role, array, place_canonical(array.shape, memory))
        # A built-in method copies its arguments into guarded memory of the framework's.
        small = isinstance(array, Outer) and array.size <= separable.SMALL
        return array.dense() if small else array  # type: ignore[union-attr]

    given = [a if a is None else placed(role, a) for role, a in zip(operation.arguments, arrays)]
    further = operation.keywords(conv)
    usual = len(given) - len(further)
    keywords = dict(zip(further, given[usual:]))
    with poisoned(arena, users_code=adapter._users_code):
        if arena.usage == UPDATED and not is_built_in(method):
            with _negated(given[1:3]):
                method(conv, *given[:usual], **keywords)
        returned = method(conv, *given[:usual], **keywords)
    if arena.is_probe:
        return Reply("ok")
    if not operation.results:
        shape = None if returned is None else [-1 if n is None else int(n) for n in returned]
        return Reply("ok", shape=shape)
    changed, results = _changed(adapter, operation, arrays, given), _results(operation, returned)
    if factors:
        expected = [separable.activated(one, conv) for one in arrays[len(given) :]]
        summaries = list(map(separable.summary, expected, results, factors["bounds"]))
        return Reply("ok", changed=changed, facts={"summaries": summaries})
    carried = [a if a is None else _carried(conv, operation, a) for a in results]
    facts = {"cut": arena.cut} if arena.cut else {}
    return Reply("ok", arrays=carried, copies=arena.copies, changed=changed, facts=facts)


@contextlib.contextmanager
def _negated(weights: Sequence[Any]) -> Iterator[None]:
    """Other values in the same memory, for a while. A broadcast cannot be written."""
    writable = [array for array in weights if array is not None and array.flags.writeable]
    for array in writable:
        # In place, `np.negative` of NumPy 2.4 is wrong for some strides.
        array *= -1
    yield
    for array in writable:
        array *= -1


def _changed(
    adapter: Adapter, operation: Operation, before: Sequence[Any], after: Sequence[Any]
) -> list[str]:
    """A built-in method works on copies, and tells the arena what became of them."""
    copies, built_in = arena_of(adapter).changed, is_built_in(getattr(adapter, operation.name))
    pairs = [] if built_in else zip(operation.arguments, before, after)
    own = [role for role, old, new in pairs if old is not None and has_changed(old, new)]
    # A step may update its state in place.
    changed = (r for r in (*own, *copies) if (operation.name, r) != (STEP.name, "state"))
    return list(dict.fromkeys(changed))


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
        if array.dtype.name in DTYPES or array.dtype.kind in NUMERIC_KINDS:
            return array
    kind = type(value).__name__
    raise NotChecked(f"{operation.name} returned a {kind}, which is not an array of numbers")


def _carried(conv: Conv, operation: Operation, array: Array) -> Array:
    """A dtype that travels in a wider one must not pass for that one."""
    name = array.dtype.name
    if name not in DTYPES or not is_carried(name):
        return array
    if name != conv.dtype:
        raise Fault("dtype", f"{operation.name} returned {name}, expected {conv.dtype}")
    return array.astype(carrier(name))
