"""Turns a request into a call of an executor, and a reply that is not ok into a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.checks.base import Request
from conformance.judging.records import REFUSED, CheckRecord
from conformance.judging.verdicts import Verdict
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier
from conformance.model.operations import Operation
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.oracle.magnitudes import argument_exponent, result_exponent
from conformance.running.executor import Executor

_VERDICTS: dict[str, Verdict] = {
    "unsupported": "unsupported",
    "raised": "error",
    "broken": "error",
    "fault": "fail",
    "crash": "crash",
    "gone": "crash",
    "timeout": "timeout",
}


def arguments(request: Request) -> list[Array | None]:
    """The arrays as the adapter gets them."""
    dtype, draw = carrier(request.conv.dtype), request.draw
    return [
        _scaled(draw.arrays[role].astype(dtype), argument_exponent(draw.exponents, role))
        if role in draw.arrays
        else None
        for role in request.operation.arguments
    ]


def send(executor: Executor, request: Request) -> Reply:
    """The results come scaled back, so that they compare with the truth of the plain draw."""
    operation, exponents = request.operation, request.draw.exponents
    reply = perform(executor, operation, request.conv, arguments(request), **details_of(request))
    if not (reply.ok and exponents):
        return reply
    results = zip(operation.results, reply.arrays, strict=True)
    return replace(reply, arrays=[_scaled(a, -result_exponent(exponents, r)) for r, a in results])


def details_of(request: Request) -> dict[str, Any]:
    details = {"unpoisoned": request.unpoisoned, "variant": request.draw.variant}
    return {name: value for name, value in details.items() if value}


def _scaled(array: Array | None, exponent: int) -> Array | None:
    if array is None or not exponent or array.dtype.kind != "f":
        return array
    with np.errstate(all="ignore"):
        scaled: Array = array * array.dtype.type(2.0**exponent)
    return scaled


def perform(
    executor: Executor,
    operation: Operation,
    conv: Conv,
    arrays: Sequence[Array | None],
    **details: Any,
) -> Reply:
    reply = executor.call(operation.name, conv, arrays, **details)
    if reply.ok and len(reply.arrays) != len(operation.results):
        counts = f"{len(reply.arrays)} arrays, where {operation.name} has {len(operation.results)}"
        return Reply("broken", f"the worker's reply is malformed: {counts}")
    return reply


def refusal_record(case: Computation, reply: Reply, outright: bool = False) -> CheckRecord:
    """A refusal is `outright` if it came from the forward call. A request that was accepted and
    then not differentiated has not passed, unless it has no output to differentiate."""
    if reply.status == "raised" and case.may_be_refused:
        detail = REFUSED + reply.text.partition("\n")[0][:200]
        passed = outright or case.empty
        return CheckRecord(verdict="pass" if passed else "unsupported", detail=detail)
    verdict = _VERDICTS[reply.status]
    kind = reply.text.partition(":")[0][:40] if verdict in ("error", "fail") else ""
    return CheckRecord(verdict=verdict, kind=str(reply.facts.get("kind", kind)), detail=reply.text)
