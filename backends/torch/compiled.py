"""PyTorch under torch.compile, with static and with dynamic shapes."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, Sequence

import torch

from conformance import Conv, Unsupported
from conformance.model.adapter import NotChecked
from conformance.worker.service import arena_of

from ..base.framework import Function, per_case
from .adapter import TorchAdapter
from .fusers import AS_MATMUL, FOLDING, CompilingFuser, variants

RECOMPILES = 64


class TorchCompileAdapter(TorchAdapter):
    """torch.compile, with proof on every call that the compiled code is what ran."""

    per_sample = ensemble = None  # type: ignore[assignment]
    dynamic = False
    # Inductor's switch for the optional pass that the current variant turns on, if any.
    switch = ""
    fuser = CompilingFuser
    refusals = (
        *TorchAdapter.refusals,
        r"RuntimeError: (torch.compile with \w+ does not currently support double backward)",
        r"RuntimeError: This backward function .* (requires create_graph=False)",
        r"got RuntimeError\('(negative padding is not supported)",
    )

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        # Each way of calling, and each other size, compiles anew. Eight are allowed by default.
        limit = torch._dynamo.config.patch(recompile_limit=RECOMPILES)
        tag = torch.compiler.config.patch(cache_key_tag=self.cache_tag(conv))
        with limit, tag, super().settings(conv):
            yield

    def cache_tag(self, conv: Conv) -> str:
        """Inductor would take code from its cache that was made for vectors of another width."""
        return str(torch.backends.cpu.get_cpu_capability())

    def next_case(self) -> None:
        # Without a reset, a few recompiles use up the limit and the rest run eagerly.
        torch.compiler.reset()

    def _variants(self, conv: Conv, bias: bool) -> Sequence[str]:
        return variants(conv)[: 1 if self.dynamic else None]

    def step_for(self, conv: Conv, name: str, bias: bool) -> Function:
        self.choose_passes(conv)
        return super().step_for(conv, name, bias)

    def _recipe(self, conv: Conv, operation: str, shapes: dict[str, Any]) -> dict[str, Any]:
        self.choose_passes(conv)
        return super()._recipe(conv, operation, shapes)

    def choose_passes(self, conv: Conv) -> None:
        chosen = variants(conv)[arena_of(self).variant]
        self.switch = next((name for name in (FOLDING, AS_MATMUL) if name in chosen), "")

    def convolve(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return self.compiled_call(conv, self.switch)(x, w, b)

    @per_case
    def compiled_call(self, conv: Conv, switch: str) -> Any:
        return self.proven(self.eager(conv))

    def forward_mode_step(self, conv: Conv, x: Any, w: Any, b: Any, *tangents: Any) -> list[Any]:
        if conv.autocast:
            raise Unsupported("forward mode is not compiled under autocast here")
        call = self.eager(conv)
        moved = [place for place, tangent in enumerate(tangents) if tangent is not None]

        def tangent(operands: Any, directions: Any) -> Any:
            def function(*primals: Any) -> Any:
                given = list(operands)
                for place, primal in zip(moved, primals):
                    given[place] = primal
                return call(*given)

            return torch.func.jvp(function, tuple(operands[n] for n in moved), directions)[1]

        return [self.proven(tangent)((x, w, b), tuple(tangents[place] for place in moved))]

    def proven(self, function: Any) -> Any:
        def witnessed(*tensors: Any) -> tuple[Any, bool]:
            return function(*tensors), torch.compiler.is_compiling()

        options = {self.switch: True} if self.switch else None
        optimised = torch.compile(witnessed, fullgraph=True, dynamic=self.dynamic, options=options)

        def checked(*tensors: Any) -> Any:
            result, was_compiled = optimised(*tensors)
            if not was_compiled:
                raise NotChecked("torch.compile fell back to eager, so it was not checked")
            return result

        return checked

    def written_out(self, conv: Conv, bias: bool) -> dict[str, str]:
        return {"eager": super().written_out(conv, bias)["eager"]}

    def remark(self, conv: Conv) -> str:
        return f"{super().remark(conv)}, under torch.compile"


class TorchDynamicAdapter(TorchCompileAdapter):
    """Every call follows one on other sizes, and must be served by the code compiled for those."""

    forward_mode = second_order = None  # type: ignore[assignment]
    dynamic = True
    usages = inference_modes = ()
    refusals = (
        *TorchCompileAdapter.refusals,
        r"(Detected recompile) when torch.compile stance is 'fail_on_recompile'",
    )

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        from torch.fx.experimental import _config

        # Sizes that happen to be equal would otherwise be compiled as one.
        with _config.patch(use_duck_shape=False), super().settings(conv):
            yield

    def cache_tag(self, conv: Conv) -> str:
        """A cached backward pass fits only the sizes that it was compiled for, and is served for
        others too. A verdict would then depend on what earlier runs left in the cache."""
        return f"{super().cache_tag(conv)} {conv!r}"

    def preamble(self, conv: Conv) -> list[str]:
        switch = ["from torch.fx.experimental import _config", "_config.use_duck_shape = False"]
        return [*super().preamble(conv), *switch]

    def execute(self, conv: Conv, function: Function, tensors: list[Any]) -> Sequence[Any]:
        x, w, b, *cotangents = tensors
        # PyTorch compiles a size of 0 or 1 as a constant. A backward pass seldom bears another
        # spatial size, so there the batch alone varies if it can.
        spatial = not cotangents or conv.batch < 2
        axes = zip(conv.input, conv.output, conv.stride)
        steps = [(2, 2 * s) if spatial and min(sizes) > 1 else (0, 0) for *sizes, s in axes]
        narrow, wide = ([2 * (conv.batch > 1), 0, *growth] for growth in zip(*steps))
        if not any(narrow) or 0 in conv.output:
            raise Unsupported("the case has no size that PyTorch keeps dynamic")
        others = [self.grown(dy, wide if conv.transposed else narrow) for dy in cotangents]
        function(self.grown(x, narrow if conv.transposed else wide), w, b, *others)
        with torch.compiler.set_stance("fail_on_recompile"):
            return function(*tensors)

    def grown(self, tensor: Any, growth: Sequence[int]) -> Any:
        """Ones, with more on each axis, whose axes lie in the same order in memory."""
        shape = [size + more for size, more in zip(tensor.shape, growth)]
        order = sorted(range(tensor.ndim), key=lambda axis: -tensor.stride(axis))
        return torch.empty_permuted(shape, order, dtype=tensor.dtype, device=tensor.device).fill_(1)

    def remark(self, conv: Conv) -> str:
        return f"{super().remark(conv)} with dynamic shapes"
