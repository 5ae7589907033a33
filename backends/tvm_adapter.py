"""Apache TVM: Relax operators, differentiated by its Gradient pass and compiled for LLVM."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Sequence

import ml_dtypes
import numpy as np
import tvm
from tvm import relax

from conformance import Conv
from conformance.layouts import Layouts, reorder
from conformance.worker.methods import OPERANDS

from .autodiff import FrameworkAdapter, require_dtype
from .calls import B, Call, Name, W, X, require_contiguous, require_zero_padding

if TYPE_CHECKING:
    from conformance.adapter import Array, Gradients


class TvmAdapter(FrameworkAdapter):
    """Option: `target` (default llvm)."""

    script = "tvm"
    broadcasts_bias = True
    namespace = {"relax": relax}
    refusals = (
        r"(Attribute FPrimalGradient has not been registered for [\w.]+)",
        r"AssertionError: (only support \w+ (data|kernel|output) layout)",
        r"(Only Tensors of floating point dtype).*dtype=\"bfloat16\"",
        # Legalization leaves a transposed convolution alone where TOPI lacks its layout.
        r"(CodeGenVM cannot emit this Relax operator directly).*R\.nn\.conv\dd_transpose",
    )
    _conv: Conv | None = None
    _compiled: dict[Any, Any]

    def versions(self) -> dict[str, str]:
        return {"apache-tvm": tvm.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native" if "M" in conv.kernel_layout else None)

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "Relax's convolution")
        require_contiguous(conv, "TVM")
        layouts = self.layouts(conv)
        common = {
            "strides": conv.stride,
            "padding": tuple(amounts[end] for end in (0, 1) for amounts in conv.padding),
            "dilation": conv.dilation,
            "groups": conv.groups,
            "data_layout": layouts.data,
            "kernel_layout": layouts.kernel,
        }
        if conv.transposed:
            function = f"relax.op.nn.conv{conv.rank}d_transpose"
            return Call(function, X, W, output_padding=conv.output_padding, **common)
        return Call(f"relax.op.nn.conv{conv.rank}d", X, W, **common)

    def bias_call(self, conv: Conv) -> Call:
        shape = self.layouts(conv).shape("output", (1, -1, *[1] * conv.rank))
        return Call("relax.op.add", Name("y"), Call("relax.op.reshape", B, shape))

    def tensor(self, conv: Conv, role: str, array: Array) -> Any:
        dtype = ml_dtypes.bfloat16 if conv.dtype == "bfloat16" else conv.dtype
        return tvm.runtime.tensor(np.ascontiguousarray(array).astype(dtype))

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        return np.asarray(tensor.numpy(), np.float32 if conv.dtype == "bfloat16" else None)

    def module(self, conv: Conv, tensors: Sequence[Any]) -> Any:
        """`main` gives y or, if a cotangent follows the operands, `sum(y * dy)`."""
        variables = [
            None if t is None else relax.Var(name, relax.TensorType(tuple(t.shape), conv.dtype))
            for name, t in zip(["x", "w", "b", "dy"], tensors)
        ]
        builder = relax.BlockBuilder()
        with builder.function("main", [v for v in variables if v is not None]):
            with builder.dataflow():
                result = builder.emit(self.convolve(conv, *variables[:3]))
                for dy in variables[3:]:
                    result = relax.op.sum(relax.op.multiply(result, dy))
                output = builder.emit_output(result)
            builder.emit_func_output(output)
        return builder.get()

    def execute(self, conv: Conv, name: str, function: Any, tensors: list[Any]) -> Sequence[Any]:
        if conv != self._conv:
            self._conv, self._compiled = conv, {}
        key = name, tensors[2] is None
        if key not in self._compiled:
            module, entry = self.module(conv, tensors), "main"
            if name == "backward":
                wanted = [module["main"].params[OPERANDS.index(role)] for role in conv.wrt]
                module, entry = relax.transform.Gradient("main", wanted)(module), "main_adjoint"
                module = tvm.IRModule({entry: module[entry]})
            executable = tvm.compile(module, target=self.options.get("target", "llvm"))
            self._compiled[key] = relax.VirtualMachine(executable, tvm.cpu())[entry]
        result = self._compiled[key](*(tensor for tensor in tensors if tensor is not None))
        return list(result[1]) if name == "backward" else [result]

    def backward(self, conv: Conv, x: Array, w: Array, b: Array | None, dy: Array) -> Gradients:
        # `execute` builds the gradient function itself.
        return self.evaluate_gradients(conv, list, [x, w, b, dy])

    def output_shape(self, conv: Conv, x: Array, w: Array, b: Array | None) -> Sequence[int]:
        layouts = self.layouts(conv)
        shape = self.module(conv, self.tensors(conv, OPERANDS, [x, w, b]))["main"].ret_ty.shape
        return reorder([int(size) for size in shape], layouts.data, layouts.canonical("output"))
