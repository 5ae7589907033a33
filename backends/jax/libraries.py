"""The layers of Flax and Equinox: how each is built, what it computes, and how to take it apart."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp

from conformance import Conv
from conformance.model.adapter import Inexpressible
from conformance.model.geometry import span, spans

from ..base.calls import Call, Name, padding_of_dilated_input

_FLAX_MODES = {"CIRCULAR": "circular", "REFLECT": "reflect"}


class Parts(NamedTuple):
    """A layer as its parameters by name, and a function from such parameters to a layer."""

    parameters: dict[str, Any]
    rebuilt: Callable[[Mapping[str, Any]], Any]


def _split(tree: Any, whole: Callable[[Any], Any]) -> Parts:
    leaves, structure = jax.tree_util.tree_flatten_with_path(tree)
    named = {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}
    named = {name.removesuffix(".value"): leaf for name, leaf in named.items()}
    return Parts(named, lambda given: whole(structure.unflatten([given[name] for name in named])))


def _axes(value: Any, rank: int) -> list[int]:
    return [value or 1] * rank if value is None or isinstance(value, int) else list(value)


def _amounts(pairs: Any) -> dict[str, Any]:
    return dict(zip(("padding_before", "padding_after"), ([list(end)] for end in zip(*pairs))))


class Library:
    # By keyword of the constructor, the cases in which it can be left out.
    optional: ClassVar[dict[str, dict[str, Any]]]
    # The order of the data's axes, and the keyword by which a constructor gets random numbers.
    layout: ClassVar[str]
    random: ClassVar[str] = ""

    def __init__(self, like: str) -> None:
        self.like, self.transposed = like, "Transpose" in like

    def is_layer(self, subject: Any) -> bool:
        raise NotImplementedError

    def random_numbers(self) -> Any:
        return None

    def construction(self, conv: Conv, bias: bool) -> Call:
        raise NotImplementedError

    def geometry(self, layer: Any) -> dict[str, Any]:
        """What one of the library's own layers computes, as the entries of a scope."""
        raise NotImplementedError

    def parts(self, layer: Any, x: Any) -> Parts:
        """`x` is an input, for a library that makes the parameters at the first call."""
        raise NotImplementedError

    def kernel_letters(self, model: Any) -> str:
        raise NotImplementedError

    def reoriented(self, conv: Conv, model: Any, kernel: Any) -> Any:
        """Turns a kernel in those letters into the layer's, and the layer's back. These libraries
        keep a transposed layer's kernel as that of the plain convolution which they run."""
        raise NotImplementedError

    def applied(self, layer: Any, x: Any, **keywords: Any) -> Any:
        return layer(x, **keywords)


class _Flax(Library):
    layout = "channels_last"
    optional: ClassVar = {
        "strides": {"stride": 1},
        "padding": {"padding": "same", "padding_mode": "zeros"},
        "kernel_dilation": {"dilation": 1},
        "feature_group_count": {"groups": 1},
        "param_dtype": {"dtype": "float32"},
    }

    def keywords(self, conv: Conv, bias: bool) -> dict[str, Any]:
        groups = {} if conv.transposed else {"feature_group_count": conv.groups}
        return {
            "kernel_size": conv.kernel,
            "strides": conv.stride,
            "padding": self._padding(conv),
            "kernel_dilation": conv.dilation,
            **groups,
            "use_bias": bias,
            "param_dtype": Name(f"jnp.{conv.dtype}"),
        }

    def _padding(self, conv: Conv) -> Any:
        name = conv.padding_name
        if conv.padding_mode != "zeros":
            centred = tuple(((k - 1) // 2, k // 2) for k in spans(conv))
            if conv.padding != centred or conv.padding_mode not in _FLAX_MODES.values():
                raise Inexpressible("Flax pads by reflect or circular only, and by half the kernel")
            return conv.padding_mode.upper()
        if conv.transposed:
            usual = tuple(max(s - k, 0) for s, k in zip(conv.stride, spans(conv)))
            is_named = name == "same" or (name == "valid" and conv.output_padding == usual)
            return str(name).upper() if is_named else padding_of_dilated_input(conv)
        is_named = name in ("valid", "same", "same_lower") or (name == "causal" and conv.rank == 1)
        return str(name).upper() if is_named else conv.padding

    def geometry(self, layer: Any) -> dict[str, Any]:
        kernel = _axes(layer.kernel_size, 1)
        stride, dilation = (_axes(n, len(kernel)) for n in (layer.strides, layer.kernel_dilation))
        if max(_axes(getattr(layer, "input_dilation", 1), 1)) > 1:
            raise TypeError("no case can state an input_dilation; use ConvTranspose as like")
        entries = {"kernel": [kernel], "stride": [stride], "dilation": [dilation]}
        entries.update(
            self._padding_entries(layer.padding, list(map(span, kernel, dilation)), stride)
        )
        inputs = {"in_channels": layer.in_features} if hasattr(layer, "in_features") else {}
        return {
            **entries,
            **inputs,
            "out_channels": layer.out_features if inputs else layer.features,
            "groups": getattr(layer, "feature_group_count", 1),
            "bias": layer.use_bias,
        }

    def _padding_entries(self, padding: Any, reach: list[int], stride: list[int]) -> dict[str, Any]:
        zeros: dict[str, Any] = {"padding_mode": "zeros", "output_padding": 0}
        if not isinstance(padding, str):
            each = [padding] * len(reach) if isinstance(padding, int) else padding
            pairs = [(n, n) if isinstance(n, int) else n for n in each]
            if self.transposed:
                pairs = [
                    (k - 1 - before, k - 1 - after) for k, (before, after) in zip(reach, pairs)
                ]
            return {**zeros, **_amounts(pairs)}
        if padding in _FLAX_MODES and self.transposed:
            raise TypeError(f"no case can state a transposed layer with the padding {padding}")
        if padding in _FLAX_MODES:
            pairs = [((k - 1) // 2, k // 2) for k in reach]
            return {**zeros, **_amounts(pairs), "padding_mode": _FLAX_MODES[padding]}
        if self.transposed and padding.upper() == "VALID":
            zeros["output_padding"] = [[max(s - k, 0) for s, k in zip(stride, reach)]]
        return {**zeros, "padding": padding.lower()}

    def kernel_letters(self, model: Any) -> str:
        return "*OI" if getattr(model, "transpose_kernel", False) else "*IO"

    def reoriented(self, conv: Conv, model: Any, kernel: Any) -> Any:
        is_flipped = conv.transposed and not getattr(model, "transpose_kernel", False)
        return jnp.flip(kernel, tuple(range(conv.rank))) if is_flipped else kernel


class Linen(_Flax):
    def is_layer(self, subject: Any) -> bool:
        from flax import linen

        return isinstance(subject, linen.Module)

    def construction(self, conv: Conv, bias: bool) -> Call:
        return Call(self.like, conv.out_channels, **self.keywords(conv, bias))

    def parts(self, layer: Any, x: Any) -> Parts:
        if layer.scope is None:
            module, variables = layer, layer.init(jax.random.key(0), x)
        else:
            module, variables = layer.unbind()
        others = {name: part for name, part in variables.items() if name != "params"}

        def bound(parameters: Any) -> Any:
            return module.bind({**others, "params": parameters}, mutable=list(others))

        return _split(variables.get("params", {}), bound)


class Nnx(_Flax):
    random = "rngs"

    def is_layer(self, subject: Any) -> bool:
        from flax import nnx

        return isinstance(subject, nnx.Module)

    def random_numbers(self) -> Any:
        from flax import nnx

        return nnx.Rngs(0)

    def construction(self, conv: Conv, bias: bool) -> Call:
        return Call(self.like, conv.in_channels, conv.out_channels, **self.keywords(conv, bias))

    def parts(self, layer: Any, x: Any) -> Parts:
        from flax import nnx

        graph, parameters, others = nnx.split(layer, nnx.Param, ...)
        return _split(parameters, lambda given: nnx.merge(graph, given, others, copy=True))


class Equinox(Library):
    layout, random = "channels_first", "key"
    optional: ClassVar = {
        "stride": {"stride": 1},
        "padding": {"padding": 0},
        "output_padding": {"output_padding": 0},
        "dilation": {"dilation": 1},
        "groups": {"groups": 1},
        "padding_mode": {"padding_mode": "zeros"},
        "dtype": {"dtype": "float32"},
    }

    def is_layer(self, subject: Any) -> bool:
        import equinox

        return isinstance(subject, equinox.Module)

    def random_numbers(self) -> Any:
        return jax.random.key(0)

    def construction(self, conv: Conv, bias: bool) -> Call:
        is_named = conv.padding_name in ("valid", "same", "same_lower")
        if conv.transposed and any(n >= s for n, s in zip(conv.output_padding, conv.stride)):
            raise Inexpressible("Equinox takes an output padding below the stride")
        return Call(
            self.like,
            *([] if self.like.endswith("d") else [conv.rank]),
            conv.in_channels,
            conv.out_channels,
            conv.kernel,
            stride=conv.stride,
            padding=str(conv.padding_name).upper() if is_named else conv.padding,
            **({"output_padding": conv.output_padding} if conv.transposed else {}),
            dilation=conv.dilation,
            groups=conv.groups,
            use_bias=bias,
            padding_mode=conv.padding_mode.upper(),
            dtype=Name(f"jnp.{conv.dtype}"),
        )

    def geometry(self, layer: Any) -> dict[str, Any]:
        entries = {key: getattr(layer, key) for key in ("in_channels", "out_channels", "groups")}
        entries.update({key: [list(getattr(layer, key))] for key in ("stride", "dilation")})
        entries.update(kernel=[list(layer.kernel_size)], bias=layer.use_bias)
        extra, is_named = (
            list(getattr(layer, "output_padding", [0])),
            isinstance(layer.padding, str),
        )
        if self.transposed and (
            layer.padding_mode != "ZEROS" or ("SAME" in layer.padding and any(extra))
        ):
            raise TypeError("no case can state such a padding of a transposed layer")
        entries.update(
            padding_mode=layer.padding_mode.lower(), output_padding=[extra] if any(extra) else 0
        )
        return {
            **entries,
            **({"padding": layer.padding.lower()} if is_named else _amounts(layer.padding)),
        }

    def parts(self, layer: Any, x: Any) -> Parts:
        import equinox

        parameters, others = equinox.partition(layer, equinox.is_inexact_array)
        return _split(parameters, lambda given: equinox.combine(given, others))

    def kernel_letters(self, model: Any) -> str:
        return "IO*" if self.transposed else "OI*"

    def reoriented(self, conv: Conv, model: Any, kernel: Any) -> Any:
        if not conv.transposed:
            return kernel
        grouped = kernel.reshape(conv.groups, -1, *kernel.shape[1:]).swapaxes(1, 2)
        return jnp.flip(grouped.reshape(-1, *grouped.shape[2:]), tuple(range(2, 2 + conv.rank)))

    def applied(self, layer: Any, x: Any, **keywords: Any) -> Any:
        """Its layers take one sample."""
        return jax.vmap(lambda one, more: layer(one, **more))(x, keywords)


def library_of(like: str) -> Library:
    name = like.partition("(")[0]
    return {"flax.linen": Linen, "flax.nnx": Nnx, "equinox.nn": Equinox}[name.rpartition(".")[0]](
        name
    )
