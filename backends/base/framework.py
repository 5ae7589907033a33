"""The base of the built-in adapters: from arrays to tensors, through one step, and back.

A step is the method `<operation>_step`, a function of tensors. Scripts are assembled from the
source of the steps and of what they call, so that source keeps to the rules in recipes.py.
"""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, Callable, ClassVar, Mapping, Sequence, TypeVar, cast

import numpy as np

from conformance import Adapter, Conv
from conformance.model import splits
from conformance.model.adapter import Array, Inexpressible, NotChecked, is_built_in
from conformance.model.dtypes import is_carried
from conformance.model.layouts import Layouts, reorder
from conformance.model.operations import OPERATIONS
from conformance.model.outer import Outer
from conformance.model.roles import OPERANDS, is_wanted
from conformance.worker.guards import has_changed
from conformance.worker.service import arena_of
from conformance.worker.views import Placement, place

from . import recipes
from .calls import Call, Description, Name, require_known_options
from .fusers import Fuser, OwnFuser
from .refusals import Refusing, require_dtype
from .stand_in import StandIn

Function = Callable[..., Sequence[Any]]
_Method = TypeVar("_Method", bound=Callable[..., Any])


def per_case(method: _Method) -> _Method:
    """Keep what a method builds until another convolution comes. Of its further arguments, only
    words and the absence of a tensor tell two calls apart."""

    @functools.wraps(method)
    def kept(self: FrameworkAdapter, conv: Conv, *arguments: Any) -> Any:
        if self._kept[0] != conv.bare:
            self._kept = conv.bare, {}
            self.next_case()
        key = (method.__name__, conv, *(a if isinstance(a, str) else a is None for a in arguments))
        built = self._kept[1]
        if key not in built:
            built[key] = method(self, conv, *arguments)
        return built[key]

    return cast(_Method, kept)


def by_step(name: str) -> Any:
    """The method for an operation, which runs that operation's step."""

    def operation(self: FrameworkAdapter, conv: Conv, *arrays: Any, **further: Array) -> Any:
        keywords = OPERATIONS[name].keywords(conv)
        results = self.evaluate(conv, name, [*arrays, *(further[role] for role in keywords)])
        return results[0] if len(results) == 1 else tuple(results)

    return operation


class FrameworkAdapter(Refusing, Adapter):
    """A forward pass through `convolve`, on the framework's own tensors."""

    # The framework, as a sentence names it, and the built-in backends that run it plainly.
    title: ClassVar[str]
    underneath: ClassVar[tuple[str, ...]] = ()
    # The names by which this framework's calls refer to its modules.
    namespace: dict[str, Any]
    # Whether the bias is added by a later op, which `bias_call` names.
    adds_bias = False
    # Whether it has `mixed`.
    autocast = False
    # Whether `static_shape` is meant to refuse just the requests that execution refuses.
    validates_shapes = False
    option_names: tuple[str, ...] = ("device",)
    # How it puts the framework's ops round the convolution.
    fuser: ClassVar[type[Fuser]] = Fuser
    _kept: tuple[Conv | None, dict[Any, Any]] = (None, {})

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        require_known_options(self, self.option_names)

    # What a framework's adapter provides.

    def found_device(self) -> str:
        """Where a result lies, found by computing one. Unsupported if not where it was asked."""
        raise NotImplementedError

    def device_facts(self) -> dict[str, Any]:
        """Any of `device_model`, `driver`, `libraries` and `precision`."""
        return {}

    def layouts(self, conv: Conv) -> Layouts:
        """The axis orders, `.data` and `.kernel`, of the tensors that `convolve` gets."""
        raise NotImplementedError

    def call(self, conv: Conv) -> Call:
        raise NotImplementedError

    def bias_call(self, conv: Conv) -> Call | None:
        """How b is added to y, where the convolution itself takes no bias."""
        return None

    def convert(self, conv: Conv, array: Array) -> Any:
        """A dense array as a tensor of the case's dtype."""
        raise NotImplementedError

    def view_call(self, conv: Conv, storage: Name, placement: Placement) -> Call | None:
        """A view of a flat tensor, or None if the framework's tensors are always dense."""
        return None

    def memory_order(self, conv: Conv, role: str) -> str:
        """A tensor's axes as they lie in memory, from slowest to fastest."""
        return self.layouts(conv).letters(role)

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, tensor.dtype.name)
        if is_carried(conv.dtype):
            return np.asarray(tensor, np.float32)
        return np.asarray(tensor)

    def from_outer(self, conv: Conv, role: str, outer: Outer, placement: Placement) -> Any:
        """An outer product as a tensor, if possible with no second copy of it."""
        return self.guarded(conv, role, outer.dense(), placement)

    def uncopied(self, conv: Conv, tensor: Any) -> Array:
        """Like `array`, for a result that is too large to copy: bfloat16 may stay as it is."""
        return self.array(conv, tensor)

    def placed(self, conv: Conv, tensor: Any, dimensions: Sequence[int | None]) -> Any:
        """A whole tensor, dealt out over the case's devices along these dimensions."""
        raise Inexpressible(f"{self.title} cannot be given a split convolution")

    def other_copies(self, conv: Conv, results: Sequence[Any]) -> list[list[Array]]:
        """The results as other devices in this process hold them, where that differs."""
        return []

    def split_dimensions(self, conv: Conv, role: str) -> tuple[int | None, ...]:
        return splits.dimensions(conv, role, self.layouts(conv).letters(role))

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[int] | None:
        """The output's shape in `self.layouts(conv)`, with no convolution computed."""
        return None

    def compiled(self, conv: Conv, function: Function) -> Function:
        """Where a compiler takes over a step."""
        return function

    def execute(self, conv: Conv, function: Function, tensors: list[Any]) -> Sequence[Any]:
        return function(*tensors)

    def require_placed(self, results: Sequence[Any]) -> None:
        """Where one op can fall back to another device, raise Unsupported if it has."""

    def settings(self, conv: Conv) -> contextlib.AbstractContextManager[Any]:
        """The framework's switches, set for one call."""
        return contextlib.nullcontext()

    def determinism(self) -> contextlib.AbstractContextManager[Any]:
        """Asks for equal bits. Where that takes a switch of the process, it must be set."""
        by_flag = "--xla_gpu_deterministic_ops=true" in os.environ.get("XLA_FLAGS", "")
        if not (by_flag or os.environ.get("TF_DETERMINISTIC_OPS") in ("1", "true")):
            raise Inexpressible(
                f"on this device {self.title} gives equal bits only with TF_DETERMINISTIC_OPS=1 "
                "or XLA_FLAGS=--xla_gpu_deterministic_ops=true"
            )
        return contextlib.nullcontext()

    def next_case(self) -> None:
        """Called when what was built for the last convolution is dropped."""

    def preamble(self, conv: Conv) -> list[str]:
        """A script's imports, and the switches that this adapter sets."""
        raise NotImplementedError

    # The forward pass.

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        """The convolution on tensors in `self.layouts(conv)`. Override it to check your own op."""
        return self.with_bias(conv, self.call(conv).run(**self.namespace, x=x, w=w, b=b), b)

    def with_bias(self, conv: Conv, y: Any, b: Any) -> Any:
        bias = self.bias_call(conv)
        if b is None or bias is None:
            return y
        try:
            with self.beside_the_call(conv, "adding the bias"):
                return bias.run(**self.namespace, y=y, b=b)
        except NotChecked:
            # The convolution has returned, so its result is judged.
            if 0 in conv.output or self.misshapen(conv, y):
                return y
            raise

    def output(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.mixed(conv, x, w, b) if conv.autocast else self.convolve(conv, x, w, b)

    def mixed(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        """`convolve` under autocast, as float32. Raises Fault on an undocumented dtype."""
        raise NotImplementedError

    @property
    def kept_dtypes(self) -> tuple[str, ...]:
        """Those that the output may have under autocast, besides the documented one."""
        return ("float32",) if arena_of(self).may_keep_float32 else ()

    def misshapen(self, conv: Conv, y: Any) -> bool:
        shape = self.layouts(conv).shape("output", conv.shape("output"))
        return tuple(getattr(y, "shape", shape)) != shape

    def forward_step(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[Any]:
        return [self.output(conv, x, w, b)]

    forward = by_step("forward")

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int] | None:
        if conv.split:
            return None
        with self.settings(conv), self.refusing(conv, "output_shape"):
            shape = self.static_shape(conv, *self.tensors(conv, OPERANDS, [x, w, b]))
        if shape is None or len(shape) != conv.rank + 2:
            return shape
        layouts = self.layouts(conv)
        return reorder(shape, layouts.data, layouts.canonical("output"))

    # From arrays to tensors and back.

    def evaluate(self, conv: Conv, name: str, arrays: Sequence[Array | None]) -> list[Any]:
        """Run an operation's step on canonical arrays. A result that is not wanted is None."""
        operation, layouts = OPERATIONS[name].on(conv), self.layouts(conv)
        if isinstance(self, StandIn):
            self.require_expressible(conv)
        asked = self.determinism() if arena_of(self).deterministic else contextlib.nullcontext()
        with self.settings(conv), asked, self.refusing(conv, name):
            tensors = self.tensors(conv, operation.arguments, arrays)
            if arena_of(self).is_probe:
                self.rehearse(conv, name, tensors)
                return [None] * len(operation.results)
            results = self.perform(conv, name, tensors)
            self.require_placed(results)
            read = self.uncopied if arena_of(self).lean else self.array
            returned = [t if t is None else read(conv, t) for t in results]
            copies = self.other_copies(conv, results) if conv.split else []
        for role, tensor, array in zip(operation.arguments, tensors, arrays):
            if array is not None and self._shares_guards and not conv.split:
                self.require_unchanged(conv, role, tensor, layouts.arrange(role, array))
        wanted = [role for role in operation.results if is_wanted(role, conv)]

        def restored(arrays: Sequence[Array | None]) -> list[Any]:
            found = {role: array for role, array in zip(wanted, arrays) if array is not None}
            return [layouts.restore(r, found[r]) if r in found else None for r in operation.results]

        arena_of(self).copies = list(map(restored, copies))
        return restored(returned)

    def perform(self, conv: Conv, name: str, tensors: list[Any]) -> Sequence[Any]:
        return self.execute(conv, self.step_for(conv, name, tensors[2] is not None), tensors)

    def rehearse(self, conv: Conv, name: str, tensors: list[Any]) -> None:
        """Runs the Python of `perform`, in this thread, and as little else as it can."""
        self.perform(conv, name, tensors)

    def step_for(self, conv: Conv, name: str, bias: bool) -> Function:
        fuser = self.fuser_for(conv, bias)
        if fuser:
            return self.fused(conv, fuser.source(name), fuser.seen)
        return self.function(conv, name)

    def require_unchanged(self, conv: Conv, role: str, tensor: Any, array: Array | Outer) -> None:
        """The tensor is the kernel's own copy of the array, so a change would show only there."""
        if has_changed(array, self.uncopied(conv, tensor)):
            arena_of(self).changed.append(role)

    @per_case
    def function(self, conv: Conv, name: str) -> Function:
        def step(*tensors: Any) -> Any:
            return getattr(self, f"{name}_step")(conv, *tensors)

        return self.compiled(conv, step)

    def fuser_for(self, conv: Conv, bias: bool) -> Fuser | None:
        if not (conv.neighbours or self.fuser.writes_all):
            return None
        kind = OwnFuser if self.custom and not self.fuser.writes_all else self.fuser
        return kind(self, conv, bias, arena_of(self).variant)

    @per_case
    def fused(self, conv: Conv, source: str, seen: Conv) -> Function:
        names: dict[str, Any] = {**self.namespace, "np": np, "self": self, "conv": seen}
        exec(source, names)
        return self.compiled(conv, names[recipes.STEP_NAME])

    def tensors(
        self, conv: Conv, roles: Sequence[str], arrays: Sequence[Array | None]
    ) -> list[Any]:
        layouts, bias = self.layouts(conv), arrays[2]
        if self.adds_bias and bias is not None and bias.shape[-1] != conv.out_channels:
            raise Inexpressible("the convolution takes no bias here, so it cannot refuse one")
        try:
            arranged = [a if a is None else layouts.arrange(r, a) for r, a in zip(roles, arrays)]
        except ValueError:
            text = f"this kernel's shape cannot be written as {layouts.kernel}"
            raise Inexpressible(text) from None
        with self.beside_the_call(conv, "making a tensor"):
            return [a if a is None else self.tensor(conv, r, a) for r, a in zip(roles, arranged)]

    def tensor(self, conv: Conv, role: str, array: Array | Outer) -> Any:
        """An array in `self.layouts(conv)` as a tensor that lies in memory as the case says."""
        if conv.split and not isinstance(array, Outer):
            whole = self.convert(conv, np.ascontiguousarray(array))
            return self.placed(conv, whole, self.split_dimensions(conv, role))
        placement = self.placement(conv, role, array.shape)
        view = self.view_call(conv, Name("storage"), placement)
        if view is None and set(conv.memory.values()) != {"contiguous"}:
            raise Inexpressible(f"{self.title} has no strided views")
        if isinstance(array, Outer):
            return self.from_outer(conv, role, array, placement)
        if not array.size:
            return self.convert(conv, np.ascontiguousarray(array))
        return self.guarded(conv, role, array, placement)

    def guarded(self, conv: Conv, role: str, array: Array, placement: Placement) -> Any:
        """The tensor between guard bands. Without views, a `convert` that copies loses them."""
        banded = placement.with_bands()
        view = self.view_call(conv, Name("storage"), banded)
        if view is None:
            return self.convert(conv, arena_of(self).place(role, array, placement))
        storage = arena_of(self).filled(role, array, banded)
        with np.errstate(invalid="ignore"):
            return view.run(**self.namespace, storage=self.convert(conv, storage))

    def placement(self, conv: Conv, role: str, shape: Sequence[int]) -> Placement:
        layouts, memory = self.layouts(conv), conv.memory.get(role, "contiguous")
        order = self.memory_order(conv, role)
        return place(tuple(shape), memory, layouts.letters(role), order, layouts.canonical(role))

    # What the adapter says of itself.

    @property
    def custom(self) -> bool:
        """Whether `convolve` is a user's own."""
        return isinstance(self, StandIn) or not is_built_in(self.convolve)

    def calls(self, conv: Conv) -> list[Call]:
        return [self.call(conv)]

    def remark(self, conv: Conv) -> str:
        """What a result says of the call besides its arguments and layouts."""
        return ""

    def describe(self, conv: Conv) -> Description | str:
        if self.custom:
            return f"{type(self).__name__}.convolve on {self.layouts(conv)}"
        remark = "".join(f", with its {name.replace('_', ' ')}" for name in conv.neighbours)
        return Description(self.layouts(conv), self.calls(conv.bare), remark + self.remark(conv))

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        fuser = self.fuser_for(conv, bias)
        return fuser.variants() if fuser else [""]

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        """The source that a script has for each method that runs a `Call`."""
        conv = conv.bare
        lines = [f"return {self.call(conv)}"]
        if bias and self.bias_call(conv):
            lines = [f"y = {self.call(conv)}", f"return {self.bias_call(conv)}"]
            if 0 in conv.output:
                lines[1:] = ["try:", f"    {lines[1]}", "except Exception:", "    return y"]
        return {"convolve": recipes.function("convolve(x, w, b)", *lines)}

    def spelled_step(self, conv: Conv, name: str, step: str) -> str:
        """What a script makes of the expression for a step, if `step_for` wraps that."""
        return step

    def _base(self) -> Adapter:
        ours = filter(is_built_in, type(self).__mro__)
        built_in: Any = next(c for c in ours if not issubclass(c, StandIn))
        # The constructor would set switches that the user's may have changed since.
        base: FrameworkAdapter = object.__new__(built_in)
        state = {k: v for k, v in vars(self).items() if not callable(getattr(built_in, k, None))}
        vars(base).update(state, _kept=(None, {}))
        return base

    @property
    def _shares_guards(self) -> bool:
        """Most frameworks copy an array that they are given."""
        return False

    def _introduction(self) -> dict[str, Any]:
        return {
            "device": self.found_device(),
            "underneath": self.underneath,
            "validates_shapes": self.validates_shapes and not self.custom,
            "autocast": self.autocast,
            "views": type(self).view_call is not FrameworkAdapter.view_call,
            "has_recipes": True,
            **self.device_facts(),
        }

    def _probe(self) -> None:
        self.found_device()

    def _recipe(self, conv: Conv, operation: str, shapes: dict[str, Any]) -> dict[str, Any]:
        return recipes.recipe(self, conv, operation, shapes)
