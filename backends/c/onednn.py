"""oneDNN's convolution and deconvolution primitives, with no framework above them."""

from __future__ import annotations

import contextlib
from typing import Any, Mapping, Sequence

from conformance import Conv, Unsupported
from conformance.model.adapter import Array, Gradients
from conformance.model.dtypes import DTYPES, encoded
from conformance.model.layouts import Layouts
from conformance.model.problem import problem_fields
from conformance.model.roles import GRADIENTS, base, is_wanted
from conformance.worker.service import arena_of
from conformance.worker.views import place

from ..base.calls import Call, Description
from . import dnnl
from .buffers import BufferAdapter, require_stated_shapes

# The roles that each primitive takes, in the order of its descriptor's arguments.
_PRIMITIVES = {
    "forward": ("input", "kernel", "bias", "output"),
    "backward_data": ("input gradient", "kernel", "cotangent"),
    "backward_weights": ("input", "kernel gradient", "bias gradient", "cotangent"),
}
_ARGUMENTS = {
    "input": dnnl.SRC,
    "kernel": dnnl.WEIGHTS,
    "bias": dnnl.BIAS,
    "output": dnnl.DST,
    "cotangent": dnnl.DIFF_DST,
    "input gradient": dnnl.DIFF_SRC,
    "kernel gradient": dnnl.DIFF_WEIGHTS,
    "bias gradient": dnnl.DIFF_BIAS,
}
_RESULTS = ("output", *GRADIENTS)


class OneDnnAdapter(BufferAdapter):
    """Options: `library`, a path, and `implementations`, which is `best` or `all`.

    A case's native layouts are those that the primitive chooses, reached through reorders.
    """

    option_names = ("library", "implementations")
    alignment = 64

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        if self.options.get("implementations", "best") not in ("best", "all"):
            raise Unsupported("the option implementations is best or all")
        self._dnnl = dnnl.Dnnl(self.options.get("library") or dnnl.find_library())

    def versions(self) -> dict[str, str]:
        return {"onednn": self._dnnl.version}

    def _introduction(self) -> dict[str, Any]:
        return {"device": "cpu", "libraries": self.versions(), "names_implementations": True}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native" if "M" in conv.kernel_layout else None)

    def describe(self, conv: Conv) -> Description:
        call = Call(f"dnnl_{_kind(conv)}", **_geometry(conv))
        chosen = [role for role in ("input", "kernel") if _is_left_open(conv, role)]
        remark = f", {' and '.join(chosen)} reordered to format_tag::any" if chosen else ""
        remark += "".join(f", with its {name} as a post-op" for name in conv.neighbours)
        return Description(self.layouts(conv), [call], remark)

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        """Variant n takes each primitive's n-th implementation, or its last."""
        names: dict[str, list[str]] = {}
        for primitive in ("forward", *_backward_primitives(conv)):
            with contextlib.suppress(Unsupported, dnnl.DnnlError), self._dnnl.owning:
                plan = self._plan(conv, primitive, bias)
                names[primitive] = [self._dnnl.implementation(plan)]
                while self.options.get("implementations") == "all" and self._dnnl.advance(plan):
                    names[primitive].append(self._dnnl.implementation(plan))
        return [
            ", ".join(f"{key} {found[: n + 1][-1]}" for key, found in names.items())
            for n in range(max(map(len, names.values()), default=1))
        ]

    def forward(
        self, conv: Conv, x: Array, w: Array, b: Array | None, residual: Array | None = None
    ) -> Array:
        require_stated_shapes(conv, w, b)
        if min(conv.output_padding) < 0:
            raise Unsupported("oneDNN has no output padding of its own")
        if conv.groups < 1 or w.shape[0] % conv.groups:
            raise Unsupported("oneDNN takes the groups from the first axis of its weights")
        try:
            given = {"input": x, "kernel": w, "bias": b, "residual": residual}
            return self._run(conv, ["forward"], given)["output"]
        except dnnl.DnnlError:
            strides, _, starts, ends = _geometry(conv).values()
            if min(starts) < 0 or any(
                end + stride <= 0 < stride for end, stride in zip(ends, strides)
            ):
                raise Unsupported(
                    "oneDNN's padding cannot crop, bar what a stride leaves over"
                ) from None
            raise

    def backward(
        self, conv: Conv, x: Array, w: Array, b: Array | None, dy: Array, **_: Array
    ) -> Gradients:
        if conv.neighbours:
            raise Unsupported("oneDNN's post-ops are for the forward pass only")
        given = {"input": x, "kernel": w, "bias": b, "cotangent": dy}
        found = self._run(conv, _backward_primitives(conv), given)
        dx, dw, db = (found[role] if is_wanted(role, conv) else None for role in GRADIENTS)
        return dx, dw, db

    def _run(
        self, conv: Conv, primitives: Sequence[str], given: dict[str, Any]
    ) -> dict[str, Array]:
        bias, buffers = given["bias"] is not None, {}
        with self.calling(conv), self._dnnl.owning:
            for primitive in primitives:
                plan = self._plan(conv, primitive, bias)
                for _ in range(arena_of(self).variant):
                    self._dnnl.advance(plan)
                roles = [r for r in _PRIMITIVES[primitive] if bias or base(r) != "bias"]
                for role in roles:
                    if role in _RESULTS:
                        buffers[role] = self.result(conv, role, conv.shape(base(role)))
                        if conv.residual:
                            buffers[role][...] = encoded(given["residual"], conv.dtype)
                    elif role not in buffers:
                        buffers[role] = self.operand(conv, role, given[role])
                self._execute(conv, plan, {role: buffers[role] for role in roles})
        return {role: self.returned(view) for role, view in buffers.items() if role in _RESULTS}

    def _plan(self, conv: Conv, primitive: str, bias: bool) -> dnnl.Handle:
        descriptors = [
            self._descriptor(conv, role, _is_left_open(conv, role))
            if bias or base(role) != "bias"
            else None
            for role in _PRIMITIVES[primitive]
        ]
        algorithm = dnnl.DECONVOLUTION_DIRECT if conv.transposed else dnnl.CONVOLUTION_DIRECT
        arguments: list[Any] = [algorithm, *descriptors, *map(dnnl.dims, _geometry(conv).values())]
        if primitive == "forward":
            arguments.insert(0, dnnl.FORWARD_TRAINING)
        else:
            arguments.append(self._plan(conv, "forward", bias))
        return self._dnnl.plan(f"{_kind(conv)}_{primitive}", conv, *arguments)

    def _descriptor(self, conv: Conv, role: str, left_open: bool = False) -> dnnl.Handle:
        layouts, shape = self.layouts(conv), list(conv.shape(base(role)))
        axes = layouts.canonical(role)
        strides = list(place(tuple(shape), "contiguous", axes, layouts.letters(role), axes).strides)
        if base(role) == "kernel":
            # oneDNN's weights are (groups, outputs, inputs, ...), transposed or not.
            shape[0] //= max(conv.groups, 1)
            outer = [conv.groups], [strides[0] * shape[0]]
            if conv.transposed:
                shape[:2], strides[:2] = shape[1::-1], strides[1::-1]
            if conv.groups != 1:
                shape, strides = outer[0] + shape, outer[1] + strides
        return self._dnnl.descriptor(shape, conv.dtype, None if left_open else strides)

    def _execute(self, conv: Conv, plan: dnnl.Handle, buffers: dict[str, Array]) -> None:
        """The scratchpad and the reordered copies are ours too, and so are guarded."""
        library = self._dnnl

        def own(argument: int, name: str) -> tuple[dnnl.Handle, dnnl.Handle]:
            wanted = library.wanted(plan, argument)
            count = -(-library.size(wanted) // DTYPES[conv.dtype].itemsize)
            return wanted, library.memory(wanted, self.poisoned(conv, name, count).ctypes.data)

        memories, afterwards = {dnnl.SCRATCHPAD: own(dnnl.SCRATCHPAD, "scratchpad")[1]}, []
        for role, buffer in buffers.items():
            descriptor = self._descriptor(conv, role)
            used = plain = descriptor, library.memory(descriptor, buffer.ctypes.data)
            if not library.equal(descriptor, library.wanted(plan, _ARGUMENTS[role])):
                used = own(_ARGUMENTS[role], f"reordered {role}")
                if role in _RESULTS:
                    afterwards.append((used, plain))
                if role not in _RESULTS or conv.residual:
                    library.reorder(plain, used)
            memories[_ARGUMENTS[role]] = used[1]
        library.execute(plan, memories)
        for used, plain in afterwards:
            library.reorder(used, plain)


def _kind(conv: Conv) -> str:
    return "deconvolution" if conv.transposed else "convolution"


def _backward_primitives(conv: Conv) -> list[str]:
    wanted = {"backward_data": {"input"}, "backward_weights": {"kernel", "bias"}}
    return [
        primitive
        for primitive, roles in wanted.items()
        if roles & set(conv.wrt) and not conv.neighbours
    ]


def _geometry(conv: Conv) -> dict[str, tuple[int, ...]]:
    fields = problem_fields(conv)
    return {
        "strides": conv.stride,
        "dilates": tuple(dilation - 1 for dilation in conv.dilation),
        "padding_l": fields["pad_before"][: conv.rank],
        "padding_r": fields["pad_after"][: conv.rank],
    }


def _is_left_open(conv: Conv, role: str) -> bool:
    layout = conv.kernel_layout if base(role) == "kernel" else conv.layout
    return base(role) != "bias" and (layout == "native" or "M" in layout)
