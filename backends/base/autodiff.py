"""Every derivative, from one `convolve` and a framework's own `vjp`, `jvp` and `vmap`."""

from __future__ import annotations

from typing import Any, Sequence

from conformance import Conv, Unsupported
from conformance.model.operations import OPERATIONS
from conformance.model.roles import is_stack

from .framework import FrameworkAdapter, Function, by_step


class AutodiffAdapter(FrameworkAdapter):
    # How the framework says that an op, most often a user's own, has no rule for forward mode or
    # for a second derivative. For a first derivative, the same words are an error.
    no_rule: tuple[str, ...] = ()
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

    def differentiable(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """Where a framework can tell that these have no gradients of their own, say so."""
        return gradients

    def lacks_rule(self, operation: str, function: Function, primals: Sequence[Any]) -> bool:
        """Whether the framework would give zeros, without a word, for an op with no rule."""
        return False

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
        if self.custom and self.lacks_rule("forward_mode", *self.partial(conv, x, w, b)):
            raise Unsupported(f"it has no forward-mode rule, and {self.title} silently gives zeros")
        return [self.jvp(*self.partial(conv, x, w, b), [v for v in tangents if v is not None])]

    def second_order_step(
        self, conv: Conv, x: Any, w: Any, b: Any, dy: Any, *tangents: Any
    ) -> Sequence[Any]:
        if self.custom and self.lacks_rule("second_order", *self.partial(conv, x, w, b)):
            raise Unsupported("the backward pass is not itself differentiable")

        def first(x: Any, w: Any, dy: Any) -> Sequence[Any]:
            return self.differentiable(self.pullback(conv, x, w, b, dy))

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
