"""A shared library that exports the functions of conv_conformance.h."""

from __future__ import annotations

import ctypes
import hashlib
from pathlib import Path
from typing import Any, Mapping, Sequence

from conformance import Conv, Unsupported
from conformance.model.adapter import Array, Gradients, Inexpressible, NotChecked
from conformance.model.layouts import Layouts, spatial_letters
from conformance.model.problem import activation_fields, problem_fields
from conformance.model.roles import GRADIENTS, is_wanted
from conformance.worker.service import arena_of

from ..base.calls import Call, Description
from .buffers import BufferAdapter, for_any_rank, require_stated_shapes
from .tracing import LibraryTracer, switch_of

_OK, _UNSUPPORTED, _REJECTED = range(3)
_NAMED_LAYOUTS = {"channels_first": "NCHW", "native": "NCHW", "channels_last": "NHWC"}
_PER_AXIS = ("input", "kernel", "output", "stride", "dilation", "pad_before", "pad_after")


class _Problem(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int32) for name in ("version", "dtype", "rank", "transposed")),
        *((name, ctypes.c_int64) for name in ("batch", "in_channels", "out_channels", "groups")),
        *((name, ctypes.c_int64 * 3) for name in _PER_AXIS),
    ]


class _Activation(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_int32), ("parameters", ctypes.c_double * 2)]


class Rejected(Exception):
    """The library says that the problem has no meaning."""


class LibraryAdapter(BufferAdapter):
    """Options: `library`, `layout`, `kernel_layout` and `alignment`."""

    option_names = ("library", "layout", "kernel_layout", "alignment")

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        layout = str(self.options.get("layout", "native"))
        self._data = for_any_rank("layout", _NAMED_LAYOUTS.get(layout, layout), "NC")
        kernel = self.options.get("kernel_layout", "native")
        self._kernel = kernel if kernel == "native" else for_any_rank("kernel_layout", kernel, "OI")
        self.alignment = self.options.get("alignment", 1)
        if self.alignment not in [1 << n for n in range(13)]:
            raise Unsupported("the option alignment is a power of two up to 4096, in bytes")
        self._path = Path(self.options["library"])
        self._library = _load(self._path)
        for name in "forward", "backward":
            if not (self._has(f"conv_{name}") or self._has(f"conv_{name}_activated")):
                setattr(self, name, None)
        if not (self.forward or self.backward):  # type: ignore[truthy-function]
            raise Unsupported(
                f"{self._path.name} does not export conv_forward or conv_backward. Include "
                "conv_conformance.h, which `conv-conformance header` prints; in Rust, write "
                '#[no_mangle] pub extern "C" fn'
            )

    def _has(self, function: str) -> bool:
        return hasattr(self._library, function)

    def _introduction(self) -> dict[str, Any]:
        fused = self._has("conv_forward_activated") or self._has("conv_backward_activated")
        traceable = switch_of(self._library, self._path) is not None
        untraced = "" if traceable else "for that, build it with $(conv-conformance cflags)"
        return {"neighbours": ["activation"] * fused, "traceable": traceable, "untraced": untraced}

    def _compiled_tracer(self) -> LibraryTracer:
        return LibraryTracer(switch_of(self._library, self._path))

    def function(self, conv: Conv, operation: str) -> str:
        """With the plain one, a case has an activation only if the library always applies it."""
        name = f"conv_{operation}"
        if conv.activation and self._has(f"{name}_activated"):
            return f"{name}_activated"
        if not self._has(name):
            raise Inexpressible(f"the library does not export {name}")
        if conv.activation and operation == "backward":
            raise Inexpressible("the library does not export conv_backward_activated")
        return name

    def _recipe(self, conv: Conv, operation: str, shapes: dict[str, Any]) -> dict[str, Any]:
        return {"function": self.function(conv, operation)}

    def versions(self) -> dict[str, str]:
        return {self._path.name: hashlib.sha256(self._path.read_bytes()).hexdigest()[:12]}

    def layouts(self, conv: Conv) -> Layouts:
        data = self._data.replace("*", spatial_letters(conv.rank))
        return Layouts.of(conv, kernel=self._kernel)._replace(data=data)

    def describe(self, conv: Conv) -> Description:
        fields = problem_fields(conv)
        shown = {name: fields[name][: conv.rank] for name in _PER_AXIS[2:]}
        call = Call("conv_problem", **shown)
        return Description(self.layouts(conv), [call], f", in {self._path.name}")

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        """Each call is made with the guard pages at the end, and again with them at the start."""
        return ["", ""]

    def at_end(self) -> bool:
        return not arena_of(self).variant

    def forward(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Array:
        with self.calling(conv):
            require_stated_shapes(conv, w, b)
            if min(conv.output_padding) < 0:
                raise Inexpressible("the C interface has no output padding of its own")
            given = [self.operand(conv, "input", x), self.operand(conv, "kernel", w)]
            bias = None if b is None else self.operand(conv, "bias", b)
            y = self.result(conv, "output", conv.shape("output"))
            self._call(self.function(conv, "forward"), conv, [*given, bias, y])
        return self.returned(y)

    def backward(self, conv: Conv, x: Array, w: Array, b: Array | None, dy: Array) -> Gradients:
        with self.calling(conv):
            name = self.function(conv, "backward")
            given = {"input": x, "kernel": w, "bias": b, "cotangent": dy}
            if not conv.activation:
                del given["bias"]
            operands = [a if a is None else self.operand(conv, r, a) for r, a in given.items()]
            results = [
                self.result(conv, role, shape) if is_wanted(role, conv) else None
                for role, shape in zip(GRADIENTS, [x.shape, w.shape, (conv.out_channels,)])
            ]
            self._call(name, conv, [*operands, *results])
        dx, dw, db = (None if result is None else self.returned(result) for result in results)
        return dx, dw, db

    def _call(self, name: str, conv: Conv, buffers: Sequence[Array | None]) -> None:
        pointers = [ctypes.c_void_p(None if b is None else b.ctypes.data) for b in buffers]
        structs: list[ctypes.Structure] = [_Problem(**problem_fields(conv))]
        if name.endswith("_activated"):
            structs.append(_Activation(**activation_fields(conv)))
        code = getattr(self._library, name)(*map(ctypes.byref, structs), *pointers)
        if code == _UNSUPPORTED:
            raise Unsupported(f"{name} returned CONV_UNSUPPORTED")
        if code == _REJECTED:
            raise Rejected(f"{name} returned CONV_REJECTED")
        if code != _OK:
            raise NotChecked(f"{name} returned {code}, which is not a code of conv_conformance.h")


def _load(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        advice = "; with Clang, also pass -shared-libasan" if "__asan" in str(error) else ""
        raise Unsupported(f"it does not load as a shared library: {error}{advice}") from None
