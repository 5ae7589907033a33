"""The functions, layers and conventions that a user's own can stand in for."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from conformance.model.call_text import read_call
from conformance.spec.conditions import Written
from conformance.spec.problems import Problem
from conformance.spec.validation import unknown


class Like(NamedTuple):
    # The built-in backend whose settings it takes.
    backend: str
    # Under conformance.backends.
    reference: str
    # What it computes.
    scope: Written
    # By key, a further limit that holds unless the user's scope names that key.
    usual: Mapping[str, Written] = {}
    # The cases that it has arguments for, if those are not its backend's.
    interface: Written | None = None
    is_layer: bool = False
    has_step: bool = False

    @property
    def adapter(self) -> str:
        return f"conformance.backends.{self.reference}"


_RANKS = (1, 2, 3)
_SYMMETRIC: dict[str, Any] = {"padding": {"min": 0}, "symmetric_padding": True}


def _plain(op: str, rank: int) -> dict[str, Any]:
    return {"op": op, "rank": rank, "padding_mode": "zeros"}


def _torch_layer(op: str, rank: int) -> Like:
    # PyTorch's own layers pad by `same` at stride 1 only, and some others do at any.
    usual: dict[str, Written] = {
        "padding": [{"padding": {"not": "same"}}, {"stride": 1}, {"op": "conv_transpose"}]
    }
    # A layer allocates its own parameters.
    scope = {"op": op, "rank": rank, "memory": {"kernel": "contiguous", "bias": "contiguous"}}
    interface: Written = [_SYMMETRIC, {"padding": "same", "op": "conv"}]
    return Like("torch", "torch.layer:TorchLayer", scope, usual, interface, True)


def _keras_layer(op: str, rank: int, **more: Any) -> Like:
    return Like(
        "keras-tensorflow", "keras.layer:KerasLayer", _plain(op, rank) | more, is_layer=True
    )


def _jax_layer(name: str) -> Like:
    op = "conv_transpose" if "Transpose" in name else "conv"
    scope: dict[str, Any] = {"op": op, "kernel_layout": "native"}
    scope |= {"rank": int(name[-2])} if name.endswith("d") else {}
    interface: Written = {}
    if name.startswith("flax"):
        scope |= {"layout": {"not": "channels_first"}} | ({} if op == "conv" else {"groups": 1})
        centred = {"padding_mode": ["reflect", "circular"], "padding": "same", "stride": 1}
        interface = [{"padding_mode": "zeros"}, centred]
    else:
        scope |= {"layout": {"not": "channels_last"}}
    return Like("jax", "jax.layer:JaxLayer", scope, {}, interface, True)


def _causal(name: str, alternatives: list[dict[str, Any]]) -> Like:
    scope = _plain("conv", 1) | {"padding": "causal", "stride": 1, "dilation": 1, "expect": "none"}
    scope |= {"in_channels_per_group": 1, "out_channels_per_group": 1, "kernel_layout": "native"}
    usual = {
        "kernel": {"min": 2, "max": 4},
        "batch": {"min": 1},
        "dtype": {"not": "float64"},
        "autocast": "none",
        "activation": ["none", "silu"],
        "residual": ["none", "after"],
    }
    limits: dict[str, Written] = {key: {key: value} for key, value in usual.items()}
    scopes = [scope | one for one in alternatives]
    return Like("torch", f"torch.causal:{name}", scopes, limits, {}, has_step=True)


# causal-conv1d takes a state or sequences only with the channels next to each other in memory.
_CHANNELS_ADJACENT = {
    "layout": {"not": "channels_first"},
    "memory": {"input": ["contiguous", "offset", "channel_slice", "broadcast"]},
}
_STATELESS = {"state": False, "final_state": False}
_OPS = {"conv": "", "conv_transpose": "Transpose"}
_JAX_LAYERS = [
    *(f"flax.{api}.Conv{op}" for api in ("linen", "nnx") for op in _OPS.values()),
    *(f"equinox.nn.Conv{op}{n}" for op in _OPS.values() for n in ("1d", "2d", "3d", "")),
]
LIKES = {
    **{
        f"torch.nn.functional.{op}{n}d": Like(
            "torch", "torch.function:TorchFunction", _plain(op, n)
        )
        for op in _OPS
        for n in _RANKS
    },
    **{f"torch.nn.Conv{_OPS[op]}{n}d": _torch_layer(op, n) for op in _OPS for n in _RANKS},
    **{
        f"torch.nn.grad.conv{n}d_{part}": Like(
            "torch", "torch.parts:TorchPart", _plain("conv", n), interface=_SYMMETRIC
        )
        for n in _RANKS
        for part in ("input", "weight")
    },
    "torch.ops.aten.convolution_backward": Like(
        "torch", "torch.parts:AtenBackward", {"padding_mode": "zeros"}, interface=_SYMMETRIC
    ),
    "jax.lax.conv_general_dilated": Like(
        "jax", "jax.function:JaxFunction", {"op": "conv", "padding_mode": "zeros"}
    ),
    **{name: _jax_layer(name) for name in _JAX_LAYERS},
    "tf.nn.conv2d": Like("tensorflow", "tensorflow.function:TensorFlowFunction", _plain("conv", 2)),
    **{f"keras.layers.Conv{n}D": _keras_layer("conv", n) for n in _RANKS},
    **{
        f"keras.layers.Conv{n}DTranspose": _keras_layer("conv_transpose", n, groups=1)
        for n in _RANKS
    },
    **{
        f"keras.layers.DepthwiseConv{n}D": _keras_layer("conv", n, in_channels_per_group=1)
        for n in (1, 2)
    },
    "causal_conv1d_fn": _causal(
        "CausalConv1dFunction",
        [
            _STATELESS | {"sequences": False},
            _CHANNELS_ADJACENT | {"sequences": False},
            _CHANNELS_ADJACENT | _STATELESS,
        ],
    ),
    "fla.causal_conv1d": _causal("FlaFunction", [{"sequences": False}, {"batch": 1}]),
}
_SHORT = {
    "F.": "torch.nn.functional.",
    "nn.": "torch.nn.",
    "lax.": "jax.lax.",
    "tensorflow.": "tf.",
    "linen.": "flax.linen.",
    "nnx.": "flax.nnx.",
    "eqx.": "equinox.",
}


def like_of(text: str) -> Like:
    """`text` has come from `like_name`."""
    return LIKES[text.partition("(")[0]]


def like_name(written: str) -> str:
    """A name in the table. A layer's may be followed by its arguments, as in a program."""
    name, bracket, arguments = written.strip().partition("(")
    for short, long in _SHORT.items():
        name = long + name.removeprefix(short) if name.startswith(short) else name
    if name not in LIKES:
        raise Problem(
            f"like={written} is not one that we know: {unknown('name', name, LIKES)}", "like"
        )
    if bracket and not LIKES[name].is_layer:
        raise Problem(f"like={written}: only a layer takes arguments here", "like")
    try:
        read_call(name + (bracket + arguments or "()"))
    except ValueError as error:
        raise Problem(f"like={written}: {error}", "like") from None
    return name + bracket + arguments
