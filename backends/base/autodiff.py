"""Every derivative, from one `convolve` and a framework's own `vjp`, `jvp` and `vmap`."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Sequence, Tuple

from conformance import Conv, Unsupported
from conformance.model.adapter import is_built_in
from conformance.model.operations import BACKWARD, FORWARD, OPERATIONS
from conformance.model.roles import is_stack
from conformance.model.usages import APART, INTERLEAVED, RESUMED, TWICE
from conformance.worker.service import arena_of

from .framework import FrameworkAdapter, Function, by_step
from .usages import Program, Tensors

# The outputs of a forward pass, and its backward pass. That takes the cotangents, and whether it
# will be called again.
Linearized = Tuple[Sequence[Any], Callable[[Sequence[Any], bool], Sequence[Any]]]


class AutodiffAdapter(FrameworkAdapter):
    # How the framework says that an op, most often a user's own, has no rule for forward mode or
    # for a second derivative. For a first derivative, the same words are an error.
    no_rule: tuple[str, ...] = ()
    # Those of model/usages.py that the framework has. See `ExecutorInfo` for the two kinds of mode.
    usages: tuple[str, ...] = ()
    inference_modes: tuple[str, ...] = ()
    mixed_modes: tuple[str, ...] = ()
    backward, second_order = by_step("backward"), by_step("second_order")
    forward_mode = by_step("forward_mode")

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        further = operation in ("forward_mode", "second_order")
        return self.refusals + self.no_rule if further else self.refusals

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> Sequence[Any]:
        raise NotImplementedError

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        raise NotImplementedError

    def linearized(self, function: Function, primals: Sequence[Any]) -> Linearized:
        """`vjp` in two halves, for the usages that put something between them."""
        raise NotImplementedError

    def in_mode(self, mode: str) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def negated(self, weight: Any) -> Any:
        """Changes it as an optimiser would: in place, where the framework can."""
        return -weight

    def scaled(self, tensor: Any, factor: float) -> Any:
        return tensor * factor

    def traced(self, conv: Conv, step: Function, tensors: Tensors) -> Sequence[Any]:
        """Runs the step as a graph for any batch and input size."""
        raise NotImplementedError

    def as_another_layer(self, conv: Conv, tensors: Tensors) -> Tensors | None:
        """Tensors with other weights, fit to be used beside the request's own. None if none are."""
        return tensors

    @property
    def is_differentiated_plainly(self) -> bool:
        """Whether its gradients are those that the framework takes of its forward step."""
        own = type(self).pullback is not AutodiffAdapter.pullback or not is_built_in(self.vjp)
        return is_built_in(self.backward) and not own

    @property
    def records_every_call(self) -> bool:
        """Whether even the output is taken from a call that is recorded for a backward pass."""
        return False

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        if name in (FORWARD.name, BACKWARD.name):
            roles = OPERATIONS[name].on(conv).arguments
            return Program(self, conv, name).run(dict(zip(roles, tensors)))
        with self.in_mode(arena_of(self).mode):
            return super().perform(conv, name, tensors)

    def _introduction(self) -> dict[str, Any]:
        on_graphs = [] if self.is_differentiated_plainly else [APART, TWICE, RESUMED]
        # Without a backward pass, calls are interleaved with no graph.
        on_graphs += [INTERLEAVED] if on_graphs and self.backward is not None else []
        return {
            **super()._introduction(),
            "usages": [usage for usage in self.usages if usage not in on_graphs],
            "inference_modes": self.inference_modes,
            "mixed_modes": self.mixed_modes,
        }

    def differentiable(self, conv: Conv, gradients: Sequence[Any]) -> Sequence[Any]:
        """Where a framework can tell that these have no gradients of their own, say so."""
        return gradients

    def lacks_rule(self, operation: str, function: Function, primals: Sequence[Any]) -> list[bool]:
        """For each primal, whether the framework would give zeros for it, without a word."""
        return [False] * len(primals)

    def has_no_rule(self, conv: Conv, operation: str, x: Any, w: Any, b: Any) -> bool:
        return self.custom and lacks_every_rule(
            conv, self.lacks_rule(operation, *self.partial(conv, x, w, b))
        )

    def partial(self, conv: Conv, x: Any, w: Any, b: Any) -> tuple[Function, list[Any]]:
        """`convolve` as a function of `conv.wrt` alone, so that no other gradient is requested."""
        operands = {"input": x, "kernel": w, "bias": b}

        def function(*chosen: Any) -> list[Any]:
            return [self.output(conv, *{**operands, **dict(zip(conv.wrt, chosen))}.values())]

        return function, [operands[role] for role in conv.wrt]

    def pullback(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> Sequence[Any]:
        """One tensor for each of `conv.wrt`."""
        return self.vjp(*self.partial(conv, x, w, b), [dy])

    def backward_step(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> Sequence[Any]:
        return self.pullback(conv, x, w, b, dy)

    def forward_mode_step(self, conv: Conv, x: Any, w: Any, b: Any, *tangents: Any) -> list[Any]:
        if self.has_no_rule(conv, "forward_mode", x, w, b):
            raise Unsupported(f"it has no forward-mode rule, and {self.title} silently gives zeros")
        return [self.jvp(*self.partial(conv, x, w, b), [v for v in tangents if v is not None])]

    def second_order_step(
        self, conv: Conv, x: Any, w: Any, b: Any, dy: Any, *tangents: Any
    ) -> Sequence[Any]:
        if self.has_no_rule(conv, "second_order", x, w, b):
            raise Unsupported("the backward pass is not itself differentiable")

        def first(x: Any, w: Any, dy: Any) -> Sequence[Any]:
            return self.differentiable(conv, self.pullback(conv, x, w, b, dy))

        return self.vjp(first, [x, w, dy], [v for v in tangents if v is not None])


class BatchingAdapter(AutodiffAdapter):
    """For a framework that also has a vmap."""

    # How it says that an op, most often a user's own, cannot be mapped.
    unmappable: tuple[str, ...] = ()
    per_sample, ensemble = by_step("per_sample"), by_step("ensemble")

    def vmap(self, function: Function, stacks: Sequence[Any]) -> Sequence[Any]:
        raise NotImplementedError

    def mappable(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> list[Any]:
        """The output and the gradients, taken in a way that `vmap` can transform."""
        return [self.output(conv, x, w, b), *self.pullback(conv, x, w, b, dy)]

    def refusals_for(self, conv: Conv, operation: str) -> tuple[str, ...]:
        refusals = super().refusals_for(conv, operation)
        return refusals + self.unmappable if is_mapped(operation) else refusals

    def per_sample_step(self, conv: Conv, xs: Any, w: Any, b: Any, dys: Any) -> Sequence[Any]:
        return self.vmap(lambda x, dy: self.mappable(conv, x, w, b, dy), [xs, dys])

    def ensemble_step(self, conv: Conv, x: Any, ws: Any, bs: Any, dys: Any) -> Sequence[Any]:
        if bs is None:
            return self.vmap(lambda w, dy: self.mappable(conv, x, w, None, dy), [ws, dys])
        return self.vmap(lambda w, b, dy: self.mappable(conv, x, w, b, dy), [ws, bs, dys])


def is_mapped(operation: str) -> bool:
    return any(map(is_stack, OPERATIONS[operation].arguments))


def lacks_every_rule(conv: Conv, lacking: Sequence[bool]) -> bool:
    """`lacking` has a value for each of `conv.wrt`. A rule for some operands only is a wrong rule.
    The bias counts only where it is alone, as it is often added outside the op."""
    own = [lacks for role, lacks in zip(conv.wrt, lacking) if role != "bias"]
    return all(own or lacking)
