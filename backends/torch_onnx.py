"""A PyTorch convolution, exported with torch.onnx and run by ONNX Runtime. Forward only."""

from __future__ import annotations

from importlib import metadata
from typing import Any

import numpy as np
import onnxruntime
import torch

from conformance import Conv
from conformance.model.adapter import Fault, NotChecked

from .framework import per_case
from .torch_adapter import TorchAdapter


class TorchOnnxAdapter(TorchAdapter):
    """The output comes from the exported graph alone. PyTorch only says what is to be refused."""

    backward = forward_mode = second_order = None  # type: ignore[assignment]
    per_sample = ensemble = output_shape = None  # type: ignore[assignment]
    autocast = False

    def versions(self) -> dict[str, str]:
        names = "onnx", "onnxscript"
        found = {name: metadata.version(name) for name in names}
        return {**super().versions(), **found, "onnxruntime": onnxruntime.__version__}

    def preamble(self, conv: Conv) -> list[str]:
        return [*super().preamble(conv), "import onnxruntime"]

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        self.eager(conv)(x, w, b)
        given = {"x": x, "w": w} if b is None else {"x": x, "w": w, "b": b}
        model = self.exported(conv, x, w, b)
        try:
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
            feeds = {name: np.ascontiguousarray(tensor.numpy()) for name, tensor in given.items()}
            return torch.from_numpy(session.run(None, feeds)[0])
        except Exception as error:
            raise Fault(
                f"refused: the model exports, and ONNX Runtime refuses it: {error}"
            ) from None

    @per_case
    def exported(self, conv: Conv, x: Any, w: Any, b: Any) -> bytes:
        call = self.eager(conv)

        class Model(torch.nn.Module):  # type: ignore[misc]
            def forward(this: Any, x: Any, w: Any, b: Any = None) -> Any:
                return call(x, w, b)

        given = tuple(tensor.contiguous() for tensor in (x, w, b) if tensor is not None)
        model = torch.onnx.export(Model().eval(), given, dynamo=True, verbose=False).model_proto
        if not any(node.op_type.startswith("Conv") for node in model.graph.node):
            raise NotChecked("the exported graph holds no convolution, so none was checked")
        return bytes(model.SerializeToString())

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {"eager": super().written_out(conv, bias)["eager"]}

    def remark(self, conv: Conv) -> str:
        return ", exported to ONNX and run by ONNX Runtime"
