"""Turns a request into a call of an executor, and a reply that is not ok into a verdict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.checks.base import Request
from conformance.judging.records import REFUSAL, CheckRecord
from conformance.judging.verdicts import Verdict
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier
from conformance.model.operations import Operation
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.oracle.magnitudes import argument_exponent
from conformance.running.processes.executor import Executor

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
        scaled(draw.arrays[role].astype(dtype), argument_exponent(draw.exponents, role))
        if role in draw.arrays
        else None
        for role in request.operation.arguments
    ]


def scaled(array: Array | None, exponent: int) -> Array | None:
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
    count = len(operation.results)
    # A worker sends further copies after the results.
    if conv.split and count and len(reply.arrays) > count and not len(reply.arrays) % count:
        first, *copies = (reply.arrays[n : n + count] for n in range(0, len(reply.arrays), count))
        reply = replace(reply, arrays=first, copies=copies)
    if reply.ok and len(reply.arrays) != count:
        counts = f"{len(reply.arrays)} arrays, where {operation.name} has {len(operation.results)}"
        return Reply("broken", f"the worker's reply is malformed: {counts}")
    return reply


def refusal_record(case: Computation, reply: Reply, outright: bool = False) -> CheckRecord:
    """A refusal is `outright` if it came from the forward call. A request that was accepted and
    then not differentiated has not passed, unless it has no output to differentiate."""
    if reply.status == "raised" and case.may_be_refused:
        detail = "refused with " + reply.text.partition("\n")[0][:200]
        passed = outright or case.empty
        return CheckRecord(verdict="pass" if passed else "unsupported", kind=REFUSAL, detail=detail)
    return CheckRecord(verdict=_VERDICTS[reply.status], kind=reply.kind, detail=reply.text)
