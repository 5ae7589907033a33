"""A PyTorch convolution, exported with torch.onnx and run by ONNX Runtime. Forward only."""

from __future__ import annotations

import contextlib
import functools
import tempfile
from importlib import metadata
from typing import Any, Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
import torch

from conformance import Conv, Unsupported
from conformance.model.adapter import Fault, NotChecked
from conformance.worker.service import arena_of

from ..base.framework import per_case
from .adapter import TorchAdapter

_EXPORTERS = ["dynamo", "torchscript"]


class TorchOnnxAdapter(TorchAdapter):
    """The output comes from the exported graph alone. PyTorch only says what is to be refused.

    The two exporters write different graphs, so both are tried unless `exporter` names one.
    """

    backward = forward_mode = second_order = None  # type: ignore[assignment]
    per_sample = ensemble = output_shape = None  # type: ignore[assignment]
    usages = inference_modes = ()
    autocast = False
    option_names = ("exporter",)

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self._exporters = [self.options["exporter"]] if "exporter" in self.options else _EXPORTERS
        if self._exporters[0] not in _EXPORTERS:
            raise Unsupported(f"the option exporter is {' or '.join(_EXPORTERS)}")
        # Each export would spend a second on building the same table of translations.
        with contextlib.suppress(ImportError, AttributeError):
            from torch.onnx._internal.exporter._registration import ONNXRegistry

            kept = functools.lru_cache(ONNXRegistry.from_torchlib)
            ONNXRegistry.from_torchlib = staticmethod(kept)

    @property
    def exporter(self) -> str:
        return str(self._exporters[arena_of(self).variant])

    @property
    def _shares_guards(self) -> bool:
        return False

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        return [f"the {name} exporter" for name in self._exporters]

    def versions(self) -> dict[str, str]:
        names = "onnx", "onnxscript"
        found = {name: metadata.version(name) for name in names}
        return {**super().versions(), **found, "onnxruntime": onnxruntime.__version__}

    def preamble(self, conv: Conv) -> list[str]:
        return [*super().preamble(conv), "import tempfile, onnx, onnxruntime"]

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        self.eager(conv)(x, w, b)
        given = {"x": x, "w": w} if b is None else {"x": x, "w": w, "b": b}
        model = self.exported(conv, self.exporter, x, w, b)
        try:
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
            feeds = {name: np.ascontiguousarray(tensor.numpy()) for name, tensor in given.items()}
            return torch.from_numpy(session.run(None, feeds)[0])
        except Exception as error:
            if "Could not find an implementation for Conv" in str(error):
                raise Unsupported(f"ONNX Runtime has no {conv.dtype} convolution") from None
            raise Fault(
                "refused", f"the model exports, and ONNX Runtime refuses it: {error}"
            ) from None

    @per_case
    def exported(self, conv: Conv, exporter: str, x: Any, w: Any, b: Any) -> bytes:
        call = self.eager(conv)

        class Model(torch.nn.Module):  # type: ignore[misc]
            def forward(this: Any, x: Any, w: Any, b: Any = None) -> Any:
                return call(x, w, b)

        given = tuple(tensor.contiguous() for tensor in (x, w, b) if tensor is not None)
        options = {"input_names": ["x", "w", "b"][: len(given)], "dynamo": exporter == "dynamo"}
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(Model().eval(), given, f"{folder}/m.onnx", verbose=False, **options)
            model = onnx.load(f"{folder}/m.onnx")
        if not any(node.op_type.startswith("Conv") for node in model.graph.node):
            raise NotChecked("the exported graph holds no convolution, so none was checked")
        return bytes(model.SerializeToString())

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {"eager": super().written_out(conv, bias)["eager"]}

    def remark(self, conv: Conv) -> str:
        return ", exported to ONNX and run by ONNX Runtime"
