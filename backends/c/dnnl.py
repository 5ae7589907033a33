"""As much of oneDNN 3's C API as a convolution needs. The numbers are those of dnnl_types.h."""

from __future__ import annotations

import contextlib
import ctypes
import ctypes.util
import os
import sys
from pathlib import Path
from typing import Any, Sequence

from conformance import Conv, Unsupported
from conformance.model.dtypes import DTYPES

SRC, DST, WEIGHTS, BIAS, SCRATCHPAD = 1, 17, 33, 41, 80
DIFF_SRC, DIFF_DST, DIFF_WEIGHTS, DIFF_BIAS = 129, 145, 161, 169
FORWARD_TRAINING, CONVOLUTION_DIRECT, DECONVOLUTION_DIRECT = 64, 1, 10
_OUT_OF_MEMORY, _INVALID_ARGUMENTS, _UNIMPLEMENTED = 1, 2, 3
_QUERY_IMPLEMENTATION, _QUERY_ARGUMENT = 8, 255
_CPU = _IN_ORDER = _FORMAT_ANY = _SCRATCHPAD_USER = 1
# For each activation, the eltwise algorithm, and its alpha and beta unless the case gives them.
_ELTWISE = {
    "relu": (0x20, 0, 0),
    "relu6": (0x2E, 0, 6),
    "leaky_relu": (0x20, 0, 0),
    "clamp": (0x2E, 0, 0),
    "hardswish": (0x34, 1 / 6, 0.5),
    "silu": (0x2C, 1, 0),
    "gelu": (0x31, 0, 0),
    "gelu_tanh": (0x2B, 0, 0),
    "tanh": (0x21, 0, 0),
    "sigmoid": (0x29, 0, 0),
}
_INSTALL = "get it with: conda install -c conda-forge onednn"
Handle = ctypes.c_void_p


class DnnlError(Exception):
    """A status other than success."""


class _Version(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("major", "minor", "patch")]


class _Argument(ctypes.Structure):
    _fields_ = [("number", ctypes.c_int), ("memory", Handle)]


def dims(sizes: Sequence[int]) -> Any:
    return (ctypes.c_int64 * 12)(*sizes)


def find_library() -> str:
    prefixes = [os.environ.get("DNNLROOT"), os.environ.get("CONDA_PREFIX"), sys.prefix]
    for prefix in filter(None, prefixes):
        for pattern in "lib*/libdnnl.so.*", "lib/libdnnl.*dylib", "Library/bin/dnnl.dll":
            for path in sorted(Path(prefix).glob(pattern)):
                return str(path)
    found = ctypes.util.find_library("dnnl")
    if not found:
        raise Unsupported(f"not installed; {_INSTALL}")
    return found


class Dnnl:
    """What is made inside `with dnnl.owning` is destroyed at its end."""

    def __init__(self, path: str) -> None:
        self._library = library = ctypes.CDLL(path)
        library.dnnl_version.restype = ctypes.POINTER(_Version)
        version = library.dnnl_version().contents
        self.version = f"{version.major}.{version.minor}.{version.patch}"
        if version.major < 3:
            raise Unsupported(f"{path} is oneDNN {self.version}, and 3 is needed; {_INSTALL}")
        library.dnnl_primitive_desc_query_md.restype = Handle
        library.dnnl_memory_desc_get_size.restype = ctypes.c_size_t
        self.owning = contextlib.ExitStack()
        self.engine = self._make("engine", "engine_create", _CPU, ctypes.c_size_t(0))
        self._stream = self._make("stream", "stream_create", self.engine, _IN_ORDER)
        self._lasting = self.owning.pop_all()

    def descriptor(self, shape: Sequence[int], dtype: str, strides: Sequence[int] | None) -> Handle:
        """Without strides, a primitive chooses the format."""
        how, order = ("tag", _FORMAT_ANY) if strides is None else ("strides", dims(strides))
        function = f"memory_desc_create_with_{how}"
        code = DTYPES[dtype].dnnl_code
        return self._make("memory_desc", function, len(shape), dims(shape), code, order)

    def plan(self, name: str, conv: Conv, *arguments: Any) -> Handle:
        """A primitive descriptor, at the implementation that oneDNN prefers."""
        attributes = self._make("primitive_attr", "primitive_attr_create")
        self._call("primitive_attr_set_scratchpad_mode", attributes, _SCRATCHPAD_USER)
        if conv.neighbours:
            self._call("primitive_attr_set_post_ops", attributes, self._post_ops(conv))
        function = f"{name}_primitive_desc_create"
        return self._make("primitive_desc", function, self.engine, *arguments, attributes)

    def _post_ops(self, conv: Conv) -> Handle:
        """A sum adds what the output's buffer held before the call."""
        chain = self._make("post_ops", "post_ops_create")
        if conv.residual == "before":
            self._call("post_ops_append_sum", chain, ctypes.c_float(1), 0, 0)
        if conv.activation:
            algorithm, *usual = _ELTWISE[conv.activation]
            alpha_and_beta = map(ctypes.c_float, [*conv.activation_parameters, *usual][:2])
            self._call("post_ops_append_eltwise", chain, int(algorithm), *alpha_and_beta)
        if conv.residual == "after":
            self._call("post_ops_append_sum", chain, ctypes.c_float(1), 0, 0)
        return chain

    def advance(self, plan: Handle) -> bool:
        """Go on to the next implementation, if there is one."""
        return not self._library.dnnl_primitive_desc_next_impl(plan)

    def implementation(self, plan: Handle) -> str:
        name = ctypes.c_char_p()
        self._call("primitive_desc_query", plan, _QUERY_IMPLEMENTATION, 0, ctypes.byref(name))
        return (name.value or b"").decode()

    def wanted(self, plan: Handle, argument: int) -> Handle:
        return Handle(self._library.dnnl_primitive_desc_query_md(plan, _QUERY_ARGUMENT, argument))

    def size(self, descriptor: Handle) -> int:
        return int(self._library.dnnl_memory_desc_get_size(descriptor))

    def equal(self, one: Handle, other: Handle) -> bool:
        return bool(self._library.dnnl_memory_desc_equal(one, other))

    def memory(self, descriptor: Handle, address: int) -> Handle:
        return self._make("memory", "memory_create", descriptor, self.engine, Handle(address))

    def reorder(self, source: tuple[Handle, Handle], target: tuple[Handle, Handle]) -> None:
        """Each is a descriptor and its memory."""
        ends = source[0], self.engine, target[0], self.engine
        plan = self._make("primitive_desc", "reorder_primitive_desc_create", *ends, None)
        self.execute(plan, {SRC: source[1], DST: target[1]})

    def execute(self, plan: Handle, memories: dict[int, Handle]) -> None:
        primitive = self._make("primitive", "primitive_create", plan)
        arguments = (_Argument * len(memories))(*(_Argument(*one) for one in memories.items()))
        self._call("primitive_execute", primitive, self._stream, len(memories), arguments)
        self._call("stream_wait", self._stream)

    def _make(self, kind: str, function: str, *arguments: Any) -> Handle:
        handle = Handle()
        self._call(function, ctypes.byref(handle), *arguments)
        self.owning.callback(getattr(self._library, f"dnnl_{kind}_destroy"), handle)
        return handle

    def _call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._library, f"dnnl_{function}")(*arguments)
        if status == _UNIMPLEMENTED:
            raise Unsupported(f"dnnl_{function} returned dnnl_unimplemented")
        if status == _OUT_OF_MEMORY:
            raise MemoryError(f"dnnl_{function} returned dnnl_out_of_memory")
        if status:
            name = "dnnl_invalid_arguments" if status == _INVALID_ARGUMENTS else status
            raise DnnlError(f"dnnl_{function} returned {name}")
