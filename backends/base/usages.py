"""Makes a forward or a backward call in the way that a request's usage and mode ask for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Dict, Sequence

from conformance import Conv
from conformance.model.operations import BACKWARD, FORWARD
from conformance.model.usages import APART, INTERLEAVED, REFILLED, RESUMED, TRACED, TWICE, UPDATED
from conformance.worker.service import arena_of

if TYPE_CHECKING:
    from .autodiff import AutodiffAdapter

# By role, in the order of the operation's arguments.
Tensors = Dict[str, Any]
_COTANGENTS = ("cotangent", "final_cotangent")
# Other data is the request's own times these. No result is then the same as before.
_OTHER_DATA = {"input": -1, "residual": -1, "state": -1, **dict.fromkeys(_COTANGENTS, -0.5)}
_OTHER_WEIGHTS = {"kernel": 0.5, "bias": -1}


class Program:
    """The calls round one request. Whatever else it computes, it gives that request's results."""

    def __init__(self, adapter: AutodiffAdapter, conv: Conv, operation: str) -> None:
        self._adapter, self._conv, self._operation = adapter, conv, operation

    def run(self, tensors: Tensors) -> Sequence[Any]:
        adapter, arena = self._adapter, arena_of(self._adapter)
        if arena.usage == UPDATED:
            tensors = self._updated(tensors)
        if arena.usage == RESUMED:
            tensors = self._negated(tensors)
            with adapter.in_mode(arena.mode):
                self._forward(tensors)
            with adapter.in_mode(""):
                tensors = self._negated(tensors)
        with adapter.in_mode("" if arena.usage == RESUMED else arena.mode):
            if arena.usage == APART:
                _, pull = self._linearized(tensors)
                return pull(_cotangents(tensors), False)
            if arena.usage == INTERLEAVED:
                return self._interleaved(tensors)
            if arena.usage == TWICE:
                return self._twice(tensors)
            if arena.usage == REFILLED:
                return self._refilled(tensors)
            if arena.usage == TRACED:
                step = adapter.step_for(self._conv, self._operation, tensors["bias"] is not None)
                return adapter.traced(self._conv, step, tensors)
            return self._call(tensors)

    def _updated(self, tensors: Tensors) -> Tensors:
        """One call in training with the weights negated, and then the step that turns them back."""
        tensors = self._negated(tensors)
        with self._adapter.in_mode(""):
            self._call(tensors)
        return self._negated(tensors)

    def _negated(self, tensors: Tensors) -> Tensors:
        weights = (role for role in _OTHER_WEIGHTS if tensors[role] is not None)
        return {**tensors, **{role: self._adapter.negated(tensors[role]) for role in weights}}

    def _interleaved(self, tensors: Tensors) -> Sequence[Any]:
        """The request's own passes come first, and its results are read last."""
        others = [self._scaled(tensors, _OTHER_DATA)]
        second = self._adapter.as_another_layer(self._conv, self._scaled(others[0], _OTHER_WEIGHTS))
        others += [second] if second else []
        if not self._trains:
            return [self._forward(one) for one in [tensors, *others]][0]  # noqa: RUF015
        graphs = [(self._linearized(one), one) for one in [tensors, *others]]
        if self._operation == FORWARD.name:
            return graphs[0][0][0]
        return [pull(_cotangents(one), False) for (_, pull), one in graphs][0]  # noqa: RUF015

    def _twice(self, tensors: Tensors) -> Sequence[Any]:
        _, pull = self._linearized(tensors)
        pull(_cotangents(self._scaled(tensors, _OTHER_DATA)), True)
        return pull(_cotangents(tensors), False)

    def _refilled(self, tensors: Tensors) -> Sequence[Any]:
        """A stream reads its next chunk into the buffer of the last, and keeps the results."""
        results = self._forward(tensors)
        self._adapter.negated(tensors["input"])
        copies = [self._adapter.scaled(result, 1) for result in results]
        self._adapter.negated(tensors["input"])
        return copies

    @property
    def _trains(self) -> bool:
        inference = arena_of(self._adapter).mode and self._operation == FORWARD.name
        return bool(self._conv.wrt and self._adapter.is_differentiated_plainly and not inference)

    def _call(self, tensors: Tensors) -> Sequence[Any]:
        if not (self._trains and self._adapter.records_every_call):
            return self._step(self._operation, list(tensors.values()))
        outputs, pull = self._linearized(tensors)
        return pull(_cotangents(tensors), False) if self._operation == BACKWARD.name else outputs

    def _forward(self, tensors: Tensors) -> Sequence[Any]:
        return self._step(FORWARD.name, [tensors[role] for role in self._conv.operands])

    def _step(self, operation: str, tensors: list[Any]) -> Sequence[Any]:
        step = self._adapter.step_for(self._conv, operation, tensors[2] is not None)
        return self._adapter.execute(self._conv, step, tensors)

    def _linearized(self, tensors: Tensors) -> tuple[Sequence[Any], Callable[..., Sequence[Any]]]:
        wrt = self._conv.wrt

        def forward(*primals: Any) -> Sequence[Any]:
            return self._forward({**tensors, **dict(zip(wrt, primals))})

        return self._adapter.linearized(forward, [tensors[role] for role in wrt])

    def _scaled(self, tensors: Tensors, factors: dict[str, Any]) -> Tensors:
        roles = (role for role in factors if tensors.get(role) is not None)
        return {**tensors, **{r: self._adapter.scaled(tensors[r], factors[r]) for r in roles}}


def _cotangents(tensors: Tensors) -> list[Any]:
    return [tensors[role] for role in _COTANGENTS if role in tensors]
