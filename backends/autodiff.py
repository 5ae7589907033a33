"""Every check, derived from one `convolve` and a framework's own differentiation."""

from __future__ import annotations

import contextlib
import re
from typing import TYPE_CHECKING, Any, Callable, ClassVar, Iterator, Sequence

from conformance import Adapter, Conv, Unsupported
from conformance.adapter import NotChecked
from conformance.layouts import Layouts
from conformance.worker.methods import ARGUMENTS, OPERANDS

from .calls import Call, Description

if TYPE_CHECKING:
    from conformance.adapter import Array, Gradients

Function = Callable[..., Sequence[Any]]


class FrameworkAdapter(Adapter):
    """A forward pass through `convolve`, on the framework's own tensors."""

    script: ClassVar[str]
    # The names by which this framework's calls refer to its modules.
    namespace: ClassVar[dict[str, Any]]
    # The framework's own ways of saying "not implemented", searched for in "Type: message".
    # Group 1 is the reason.
    refusals: tuple[str, ...] = ()
    # Whether the bias is a plain addition, which takes sizes that a bias of a layer would not.
    broadcasts_bias = False

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        """The convolution on tensors in `self.layouts(conv)`. Override it to check your own op."""
        y = self.call(conv).run(**self.namespace, x=x, w=w, b=b)
        bias = self.bias_call(conv)
        return y if b is None or bias is None else bias.run(**self.namespace, y=y, b=b)

    def layouts(self, conv: Conv) -> Layouts:
        """The axis orders, `.data` and `.kernel`, of the tensors that `convolve` gets."""
        raise NotImplementedError

    def call(self, conv: Conv) -> Call:
        raise NotImplementedError

    def bias_call(self, conv: Conv) -> Call | None:
        """How b is added to y, where the convolution itself takes no bias."""
        return None

    def tensor(self, conv: Conv, role: str, array: Array) -> Any:
        raise NotImplementedError

    def array(self, conv: Conv, tensor: Any) -> Array:
        raise NotImplementedError

    def execute(
        self, conv: Conv, name: str, function: Function, tensors: list[Any]
    ) -> Sequence[Any]:
        """Where a compiler takes over. `name` tells the functions of one case apart."""
        return function(*tensors)

    def hand_back(self, conv: Conv, role: str, tensor: Any, array: Array) -> None:
        """Where tensors are mutable copies, let the check on unchanged inputs see them."""

    def forward(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Array:
        def output(*operands: Any) -> list[Any]:
            return [self.convolve(conv, *operands)]

        y: Array = self.evaluate(conv, "forward", output, [x, w, b], ["output"])[0]
        return y

    def evaluate(
        self,
        conv: Conv,
        name: str,
        function: Function,
        arrays: Sequence[Array | None],
        results: Sequence[str],
    ) -> list[Any]:
        """Run a function of tensors on the canonical arrays that the method `name` is given."""
        layouts, roles = self.layouts(conv), ARGUMENTS[name]
        with self.refusing(conv, name):
            tensors = self.tensors(conv, roles, arrays)
            returned = [self.array(conv, t) for t in self.execute(conv, name, function, tensors)]
        for role, tensor, array in zip(roles, tensors, arrays):
            if array is not None:
                self.hand_back(conv, role, tensor, layouts.arrange(role, array))
        return [layouts.restore(role, array) for role, array in zip(results, returned)]

    def evaluate_gradients(
        self, conv: Conv, function: Function, arrays: Sequence[Array | None]
    ) -> Gradients:
        """Run a function from (x, w, b, dy) to one tensor for each of `conv.wrt`."""
        returned = self.evaluate(conv, "backward", function, arrays, conv.wrt)
        found = dict(zip(conv.wrt, returned))
        return found.get("input"), found.get("kernel"), found.get("bias")

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        layouts, bias = self.layouts(conv), arrays[2]
        if (
            self.broadcasts_bias
            and bias is not None
            and (len(bias) == 1) != (conv.out_channels == 1)
        ):
            raise Unsupported("the bias is a plain addition here, which broadcasts")
        try:
            arranged = [a if a is None else layouts.arrange(r, a) for r, a in zip(roles, arrays)]
        except ValueError:
            raise Unsupported(
                f"this kernel's shape cannot be written as {layouts.kernel}"
            ) from None
        return [a if a is None else self.tensor(conv, r, a) for r, a in zip(roles, arranged)]

    def refusals_for(self, conv: Conv, method: str) -> tuple[str, ...]:
        """Some messages mean "not implemented" for one sort of case, and a fault for any other."""
        return self.refusals

    @contextlib.contextmanager
    def refusing(self, conv: Conv, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            patterns = () if isinstance(error, Unsupported) else self.refusals_for(conv, method)
            for pattern in patterns:
                found = re.search(pattern, text, re.DOTALL)
                if found:
                    raise Unsupported(" ".join(found[1].split())) from None
            raise

    @property
    def custom(self) -> bool:
        """Whether `convolve` is a user's own."""
        return not type(self).convolve.__module__.startswith(__package__ or "")

    def calls(self, conv: Conv) -> dict[str, Call]:
        bias = self.bias_call(conv)
        return {"forward": self.call(conv), **({"bias": bias} if bias else {})}

    def describe(self, conv: Conv) -> Description | str:
        if self.custom:
            return f"{type(self).__name__}.convolve on {self.layouts(conv)}"
        return self.description(conv)

    def description(self, conv: Conv) -> Description:
        return Description(self.script, self.layouts(conv), self.calls(conv))


class AutodiffAdapter(FrameworkAdapter):
    """Adds the derivatives, given the framework's `vjp` and `jvp`."""

    def vjp(
        self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]
    ) -> Sequence[Any]:
        raise NotImplementedError

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        raise NotImplementedError

    def partial(self, conv: Conv, *operands: Any) -> tuple[Function, list[Any]]:
        """`convolve` as a function of `conv.wrt` alone, so that no other gradient is requested."""

        def function(*chosen: Any) -> list[Any]:
            named = {**dict(zip(OPERANDS, operands)), **dict(zip(conv.wrt, chosen))}
            return [self.convolve(conv, *named.values())]

        return function, _chosen(conv, operands)

    def gradients(self, conv: Conv, x: Any, w: Any, b: Any, dy: Any) -> Sequence[Any]:
        """One tensor for each of `conv.wrt`."""
        return self.vjp(*self.partial(conv, x, w, b), [dy])

    def differentiable(self, gradients: Sequence[Any]) -> Sequence[Any]:
        """Where a framework can tell that these have no gradients of their own, say so."""
        return gradients

    def backward(self, conv: Conv, x: Array, w: Array, b: Array | None, dy: Array) -> Gradients:
        def gradients(*tensors: Any) -> Sequence[Any]:
            return self.gradients(conv, *tensors)

        return self.evaluate_gradients(conv, gradients, [x, w, b, dy])

    def forward_mode(self, conv: Conv, *arrays: Array | None) -> Array:
        def tangent(x: Any, w: Any, b: Any, *tangents: Any) -> list[Any]:
            return [self.jvp(*self.partial(conv, x, w, b), _chosen(conv, tangents))]

        result: Array = self.evaluate(conv, "forward_mode", tangent, arrays, ["output"])[0]
        return result

    def second_order(self, conv: Conv, *arrays: Array | None) -> Gradients:
        def second(x: Any, w: Any, b: Any, dy: Any, *tangents: Any) -> Sequence[Any]:
            def first(x: Any, w: Any, dy: Any) -> Sequence[Any]:
                return self.differentiable(self.gradients(conv, x, w, b, dy))

            return self.vjp(first, [x, w, dy], _chosen(conv, tangents))

        results = ("input", "kernel", "output")
        by_x, by_w, by_dy = self.evaluate(conv, "second_order", second, arrays, results)
        return by_x, by_w, by_dy


def _chosen(conv: Conv, operands: Sequence[Any]) -> list[Any]:
    return [operand for role, operand in zip(OPERANDS, operands) if role in conv.wrt]


def require_dtype(conv: Conv, name: str) -> None:
    """bfloat16 travels as float32, which would hide a framework that returned real float32."""
    if conv.dtype == "bfloat16" and "bfloat16" not in name:
        raise NotChecked(f"the framework returned {name} for bfloat16 operands")
