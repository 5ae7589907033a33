"""JAX: jax.lax's convolutions under jit."""

from __future__ import annotations

import contextlib
import hashlib
import os
from typing import Any, ClassVar, Iterator, Mapping, Sequence

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np

from conformance import Conv, Unsupported
from conformance.model.adapter import Array
from conformance.model.layouts import Layouts
from conformance.model.outer import Outer
from conformance.model.usages import APART, INTERLEAVED, TWICE
from conformance.worker.service import arena_of
from conformance.worker.views import Placement

from ..base.autodiff import BatchingAdapter, Linearized
from ..base.calls import (
    B,
    Call,
    Name,
    W,
    X,
    padding_of_dilated_input,
    require_zero_padding,
)
from ..base.devices import cudnn_version, in_worker, nvidia_driver
from ..base.framework import Function, per_case
from ..base.fusers import Fuser
from ..base.refusals import require_dtype
from .fusers import JaxFuser
from .splitting import Splitting

# Each compiled shape holds megabytes and dozens of memory maps until the caches are cleared.
_SHAPES_KEPT = 25


class JaxAdapter(Splitting, BatchingAdapter):
    """Options: `device` (default cpu) and `compilation_cache` (default true)."""

    title = "JAX"
    underneath = ("jax",)
    adds_bias = True
    validates_shapes = True
    option_names = ("device", "compilation_cache")
    fuser: ClassVar[type[Fuser]] = JaxFuser
    namespace = {"jax": jax, "lax": jax.lax, "jnp": jnp}
    usages: tuple[str, ...] = (APART, INTERLEAVED, TWICE)
    no_rule = (
        r"TypeError: (can't apply forward-mode autodiff \(jvp\) to a custom_vjp function)",
        r"ValueError: ((Pure|IO) callbacks do not support JVP)",
        r"ValueError: (The FFI call to `\S+` cannot be differentiated)",
        r"NotImplementedError: (Differentiation rule for '\w+' not implemented)",
        r"NotImplementedError: (Transpose rule .*? for '\w+' not implemented)",
        r"ValueError: (Reverse-mode differentiation does not work for lax.while_loop)",
        r"ValueError: Linearization failed .*(an operation that does not support reverse-mode)",
    )
    unmappable = (
        r"NotImplementedError: (Batching rule for '\w+' not implemented)",
        r"NotImplementedError: (vmap is only supported for the \w+ primitive when vmap_method)",
    )

    def __init__(self, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(options)
        self.platform = self.options.get("device", "cpu")
        if self.platform == "cpu" and in_worker() and not self._users_code:
            # Or JAX would start CUDA too, and take most of the card.
            jax.config.update("jax_platforms", "cpu")
        try:
            jax.devices(self.platform)
        except (RuntimeError, AssertionError):
            raise Unsupported(
                f"jax {jax.__version__} finds no {self.platform} device on this machine"
            ) from None
        self._shapes = 0
        self._is_rehearsing = False
        if in_worker() and self.options.get("compilation_cache", True):
            _keep_compilations(os.environ["CONV_CONFORMANCE_CACHE"])

    @property
    def device(self) -> Any:
        return jax.devices(self.platform)[0]

    def found_device(self) -> str:
        jax.device_put(np.ones(1, np.float32), self.device).block_until_ready()
        # JAX calls every GPU's platform gpu, and tells the kind in the client's version.
        cuda = self.device.platform == "gpu" and "cuda" in self.device.client.platform_version
        return "cuda" if cuda else str(self.device.platform)

    def device_facts(self) -> dict[str, Any]:
        if self.found_device() != "cuda":
            return {}
        libraries = {}
        with contextlib.suppress(AttributeError):
            libraries["cudnn"] = cudnn_version(jax._src.lib.cuda_versions.cudnn_get_version())
        model = self.device.device_kind
        return {"device_model": model, "driver": nvidia_driver(), "libraries": libraries}

    def preamble(self, conv: Conv) -> list[str]:
        lines = ["import jax, jax.numpy as jnp", "from jax import lax"]
        if _needs_x64(conv):
            lines.append('jax.config.update("jax_enable_x64", True)')
        if conv.split:
            lines.insert(0, "import math")
        return lines

    @contextlib.contextmanager
    def settings(self, conv: Conv) -> Iterator[None]:
        before = jax.config.jax_enable_x64
        jax.config.update("jax_enable_x64", _needs_x64(conv))
        # On an accelerator, the default precision is TF32 or less.
        precision = None if self.device.platform == "cpu" else "highest"
        try:
            with contextlib.ExitStack() as stack:
                if precision:
                    stack.enter_context(jax.default_matmul_precision(precision))
                if conv.split:
                    self.require_devices(conv)
                    stack.enter_context(jax.set_mesh(self.mesh(conv)))
                yield
        finally:
            jax.config.update("jax_enable_x64", before)

    def versions(self) -> dict[str, str]:
        return {"jax": jax.__version__, "jaxlib": jaxlib.__version__}

    def layouts(self, conv: Conv) -> Layouts:
        regrouped = conv.transposed and conv.groups != 1
        native = regrouped or "M" in conv.kernel_layout
        return Layouts.of(conv, kernel="native" if native else None)

    def call(self, conv: Conv) -> Call:
        require_zero_padding(conv, "jax.lax")
        layouts = self.layouts(conv)
        if conv.transposed:
            return _transposed(conv, layouts)
        named = conv.padding_name in ("valid", "same", "same_lower")
        return Call(
            "lax.conv_general_dilated",
            X,
            W,
            window_strides=conv.stride,
            padding=str(conv.padding_name).upper() if named else conv.padding,
            rhs_dilation=conv.dilation,
            dimension_numbers=(layouts.data, layouts.kernel, layouts.data),
            feature_group_count=conv.groups,
        )

    def bias_call(self, conv: Conv) -> Call | None:
        shape = self.layouts(conv).shape("output", (1, -1, *[1] * conv.rank))
        return Call("jnp.add", Name("y"), Call("jnp.reshape", B, shape))

    def convert(self, conv: Conv, array: Array) -> Any:
        typed = array.astype(getattr(jnp, conv.dtype), copy=False)
        return jax.device_put(typed, jax.devices(self.platform)[0])

    def guarded(self, conv: Conv, role: str, array: Array, placement: Placement) -> Any:
        """On a CPU, JAX takes an aligned array of the right dtype as it is, bands and all."""
        return super().guarded(conv, role, array.astype(getattr(jnp, conv.dtype)), placement)

    @property
    def _shares_guards(self) -> bool:
        return bool(self.device.platform == "cpu")

    def from_outer(self, conv: Conv, role: str, outer: Outer, placement: Placement) -> Any:
        dtype = jnp.dtype(conv.dtype)
        return self.convert(conv, arena_of(self).place(role, outer, placement, dtype))

    def uncopied(self, conv: Conv, tensor: Any) -> Array:
        require_dtype(conv, tensor.dtype.name)
        return np.asarray(tensor)

    def compiled(self, conv: Conv, function: Function) -> Any:
        return jax.jit(function)

    def step_for(self, conv: Conv, name: str, bias: bool) -> Function:
        step = super().step_for(conv, name, bias)
        return self.split_step(conv, name, step) if conv.split else step

    @per_case
    def split_step(self, conv: Conv, name: str, step: Function) -> Any:
        return jax.jit(self.on_the_mesh(conv, step, *self.all_dimensions(conv, name)))

    def spelled_step(self, conv: Conv, name: str, step: str) -> str:
        if not conv.split:
            return step
        given, taken = self.all_dimensions(conv, name)
        return f"jax.jit(on_the_mesh({step}, {given}, {taken}))"

    def _introduction(self) -> dict[str, Any]:
        return {**super()._introduction(), "usual_splits": {"uneven_parts": False}}

    def rehearse(self, conv: Conv, name: str, tensors: list[Any]) -> None:
        if not self._is_rehearsing:
            # A function that has been traced for these shapes would not run again.
            jax.clear_caches()
            self._is_rehearsing = True
        jax.eval_shape(lambda *given: self.perform(conv, name, list(given)), *tensors)

    def next_case(self) -> None:
        self._is_rehearsing &= arena_of(self).is_probe
        self._shapes += 1
        if self._shapes % _SHAPES_KEPT == 0:
            jax.clear_caches()

    def vjp(self, function: Function, primals: Sequence[Any], cotangents: Sequence[Any]) -> Any:
        return jax.vjp(lambda *given: list(function(*given)), *primals)[1](list(cotangents))

    def linearized(self, function: Function, primals: Sequence[Any]) -> Linearized:
        outputs, pull = jax.vjp(lambda *given: list(function(*given)), *primals)
        return outputs, lambda cotangents, again: pull(list(cotangents))

    def jvp(self, function: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
        return jax.jvp(function, primals, tangents)[1][0]

    def vmap(self, function: Function, stacks: Sequence[Any]) -> Any:
        return jax.vmap(function)(*stacks)

    def static_shape(self, conv: Conv, x: Any, w: Any, b: Any) -> Any:
        return jax.eval_shape(lambda *operands: self.convolve(conv, *operands), x, w, b).shape


def _needs_x64(conv: Conv) -> bool:
    return bool(jnp.dtype(conv.dtype).itemsize > 4)


def _transposed(conv: Conv, layouts: Layouts) -> Call:
    padding = padding_of_dilated_input(conv)
    if conv.groups == 1:
        # With transpose_kernel, I and O are those of the convolution that this one transposes.
        letters = layouts.kernel.translate(str.maketrans("IO", "OI"))
        return Call(
            "lax.conv_transpose",
            X,
            W,
            strides=conv.stride,
            padding=padding,
            rhs_dilation=conv.dilation,
            dimension_numbers=(layouts.data, letters, layouts.data),
            transpose_kernel=True,
        )
    if conv.groups < 1 or conv.in_channels % conv.groups or conv.out_channels % conv.groups:
        raise Unsupported(
            "a grouped transposed kernel cannot be formed for jax.lax from these sizes"
        )
    # conv_transpose has no groups; JAX documents lhs_dilation as the general form of it.
    inputs = conv.in_channels // conv.groups
    grouped = Call("jnp.reshape", W, (conv.groups, inputs, -1, *conv.kernel))
    kernel = Call("jnp.reshape", Call("jnp.swapaxes", grouped, 0, 1), (inputs, -1, *conv.kernel))
    return Call(
        "lax.conv_general_dilated",
        X,
        Call("jnp.flip", kernel, tuple(range(2, 2 + conv.rank))),
        window_strides=(1,) * conv.rank,
        padding=padding,
        lhs_dilation=conv.stride,
        rhs_dilation=conv.dilation,
        dimension_numbers=(layouts.data, layouts.kernel, layouts.data),
        feature_group_count=conv.groups,
    )


def _keep_compilations(cache: str) -> None:
    """JAX's persistent cache, with a folder for each release, set of flags and processor."""
    flags = sorted(item for item in os.environ.items() if item[0].startswith(("XLA_", "JAX_")))
    identity = repr((jaxlib.__version__, flags, os.environ.get("CONV_CONFORMANCE_CPU")))
    name = f"{jax.__version__}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    jax.config.update("jax_compilation_cache_dir", os.path.join(cache, "jax", name))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
