"""Apache TVM: Relax operators, differentiated by its Gradient pass and compiled for LLVM."""

from __future__ import annotations

from typing import Any, Sequence

import ml_dtypes  # noqa: F401  (it gives NumPy the name bfloat16)
import numpy as np
import tvm
from tvm import relax

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.dtypes import is_carried
from conformance.model.layouts import Layouts

from .base.calls import B, Call, Name, W, X, require_zero_padding
from .base.framework import FrameworkAdapter, by_step, per_case
from .base.refusals import require_dtype


class TvmAdapter(FrameworkAdapter):
    """Option: `target` (default llvm)."""

    title = "TVM"
    adds_bias = True
    option_names = ("target",)
    namespace = {"relax": relax}
    refusals = (
        r"(Attribute FPrimalGradient has not been registered for [\w.]+)",
        r"AssertionError: (only support \w+ (data|kernel|output) layout)",
        r"(Only Tensors of floating point dtype).*dtype=\"bfloat16\"",
    )

    @property
    def target(self) -> str:
        return str(self.options.get("target", "llvm"))

    def found_device(self) -> str:
        if tvm.target.Target(self.target).kind.name != "llvm":
            raise Unsupported(f"target={self.target}: this adapter runs LLVM's CPU code only")
        return "cpu"

    def preamble(self, conv: Conv) -> list[str]:
        return ["import ml_dtypes, tvm", "from tvm import relax"]

    def versions(self) -> dict[str, str]:
        return {"apache-tvm": tvm.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        return Layouts.of(conv, kernel="native" if "M" in conv.kernel_layout else None)

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "Relax's convolution")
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

    def convert(self, conv: Conv, array: Array) -> Any:
        return tvm.runtime.tensor(array.astype(conv.dtype))

    def array(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, str(tensor.dtype))
        if is_carried(conv.dtype):
            return np.asarray(tensor.numpy(), np.float32)
        return np.asarray(tensor.numpy())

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

    def loaded(self, program: Any, entry: str) -> Any:
        machine = relax.VirtualMachine(tvm.compile(program, target=self.target), tvm.cpu())
        return lambda *tensors: machine[entry](*(t for t in tensors if t is not None))

    @per_case
    def forward_program(self, conv: Conv, *tensors: Any) -> Any:
        return self.loaded(self.module(conv, tensors), "main")

    @per_case
    def backward_program(self, conv: Conv, *tensors: Any) -> Any:
        plain = self.module(conv, tensors)
        operands = dict(zip(["input", "kernel", "bias"], plain["main"].params))
        both = relax.transform.Gradient("main", [operands[role] for role in conv.wrt])(plain)
        return self.loaded(tvm.IRModule({"main_adjoint": both["main_adjoint"]}), "main_adjoint")

    def forward_step(self, conv: Conv, *tensors: Any) -> Sequence[Any]:
        return [self.forward_program(conv, *tensors)(*tensors)]

    def backward_step(self, conv: Conv, *tensors: Any) -> Sequence[Any]:
        return list(self.backward_program(conv, *tensors)(*tensors)[1])

    backward = by_step("backward")

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Sequence[int]:
        return [int(size) for size in self.module(conv, [x, w, b])["main"].ret_ty.shape]
