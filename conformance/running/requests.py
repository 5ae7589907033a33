"""Turns a request into a call of an executor, and a reply that is not ok into a verdict."""

from collections.abc import Sequence

from conformance.checks.base import Request
from conformance.judging.records import REFUSED, CheckRecord
from conformance.judging.verdicts import Verdict
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.dtypes import carrier
from conformance.model.operations import Operation
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.running.executor import Executor

_VERDICTS: dict[str, Verdict] = {
    "unsupported": "unsupported",
    "raised": "error",
    "broken": "error",
    "crash": "crash",
    "gone": "crash",
    "timeout": "timeout",
}


def arguments(request: Request) -> list[Array | None]:
    """The arrays as the adapter gets them."""
    dtype = carrier(request.conv.dtype)
    drawn = (request.draw.arrays.get(role) for role in request.operation.arguments)
    return [None if array is None else array.astype(dtype) for array in drawn]


def send(executor: Executor, request: Request) -> Reply:
    return perform(executor, request.operation, request.conv, arguments(request))


def perform(
    executor: Executor, operation: Operation, conv: Conv, arrays: Sequence[Array | None]
) -> Reply:
    reply = executor.call(operation.name, conv, arrays)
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
    kind = reply.text.partition(":")[0][:40] if verdict == "error" else ""
    return CheckRecord(verdict=verdict, kind=kind, detail=reply.text)
