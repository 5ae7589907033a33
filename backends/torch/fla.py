"""The causal convolution of flash-linear-attention: on a GPU, or under Triton's interpreter."""

from __future__ import annotations

import contextlib
import importlib.util
import inspect
import os
import sys
from collections.abc import Mapping
from importlib import metadata
from typing import Any, Iterator

import torch

from conformance import Conv
from conformance.model.adapter import Inexpressible

from .causal import CausalAdapter, FlaFuser

# What the interpreter says where it lacks something. None of it is a fault of the kernel's.
_LIMITS = ("mask has unsupported dtype", "0 active drivers")


def load_fla() -> Any:
    """Gives its two functions."""
    interpreted = os.environ["TRITON_INTERPRET"] == "1"
    if interpreted:
        from triton.runtime.interpreter import InterpreterBuilder as Builder

        def load(
            builder: Any,
            pointers: Any,
            mask: Any,
            *more: Any,
            real: Any = Builder.create_masked_load,
        ) -> Any:
            # The interpreter leaves a mask as integers where a scalar comparison is part of it.
            if hasattr(mask.data, "astype"):
                mask.data = mask.data.astype(bool)
            return real(builder, pointers, mask, *more)

        Builder.create_masked_load = load
        # Older releases enter the tensors' device, and the CPU has nothing to enter.
        vars(torch.cpu).setdefault("device", contextlib.nullcontext)
    names = "fla.modules.causal_conv1d", "fla.modules.convolution"
    module = importlib.import_module(next(filter(importlib.util.find_spec, names)))
    # The interpreter cannot time kernels, so each autotuner keeps one configuration.
    for name in [name for name in sys.modules if name.startswith("fla.") and interpreted]:
        for kernel in vars(sys.modules[name]).values():
            while type(kernel).__module__.startswith(("triton", "fla")) and "fn" in vars(kernel):
                del vars(kernel).get("configs", [])[1:]
                kernel = kernel.fn
    return module.causal_conv1d, module.causal_conv1d_update


class FlaAdapter(CausalAdapter):
    """Option: `device` (default cuda if there is one, and else cpu)."""

    fuser = FlaFuser
    underneath = ()

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        super().__init__({"device": device, **(options or {})})
        self._interpreted: bool = self.device.type == "cpu"
        os.environ["TRITON_INTERPRET"] = str(int(self._interpreted))
        functions = zip(("causal_conv1d", "causal_conv1d_update"), load_fla())
        self.namespace = {**self.namespace, **dict(functions)}

    def versions(self) -> dict[str, str]:
        return {**super().versions(), **{n: metadata.version(n) for n in ("fla-core", "triton")}}

    @contextlib.contextmanager
    def refusing(self, conv: Conv, operation: str) -> Iterator[None]:
        try:
            with super().refusing(conv, operation):
                yield
        except Exception as error:
            for limit in _LIMITS if self._interpreted else ():
                if limit in str(error):
                    raise Inexpressible(f"Triton's interpreter cannot run it: {limit}") from None
            raise

    def preamble(self, conv: Conv) -> list[str]:
        return [
            f'os.environ["TRITON_INTERPRET"] = "{int(self._interpreted)}"',
            "import contextlib, importlib.util\nfrom typing import Any",
            *super().preamble(conv),
            inspect.getsource(load_fla),
            "causal_conv1d, causal_conv1d_update = load_fla()",
        ]

    def remark(self, conv: Conv) -> str:
        return super().remark(conv) + ", under Triton's interpreter" * self._interpreted
