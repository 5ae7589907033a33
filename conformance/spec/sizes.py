"""From a case's size keys, whole shapes and layouts to one `Conv`."""

from dataclasses import dataclass
from typing import Any

from conformance.model.activations import parsed
from conformance.model.conv import Conv
from conformance.model.geometry import SIZE_KEEPING, named_padding, output_size, span
from conformance.model.layouts import canonical_letters, spatial_letters
from conformance.spec.keys import CONV_KEYS, Keys
from conformance.spec.problems import Contradiction, Problem
from conformance.spec.size_limits import check_limits
from conformance.spec.splits import mesh_of
from conformance.spec.validation import many


@dataclass(frozen=True)
class Sizes:
    conv: Conv
    kernel_shape: tuple[int, ...]
    bias_size: int | None
    # Why no framework can accept the request, if that is so.
    nonsense: Contradiction | None


def resolve_sizes(keys: Keys, wrt: tuple[str, ...], final_state: bool) -> Sizes:
    transposed = keys.op == "conv_transpose"
    rank = _rank(keys)
    layout = _layout(keys, rank)
    batch, in_channels, spatial = _input(keys, layout)
    filters = _kernel_letters(keys, rank, transposed)
    kernel = _kernel(keys, rank, filters)
    in_channels, out_channels, groups, kernel_channels = _channels(keys, in_channels, filters)
    stride = _per_axis(keys, "stride", rank, layout, 1)
    dilation = _per_axis(keys, "dilation", rank, layout, 1)
    extra = _per_axis(keys, "output_padding", rank, layout, 0)
    reach = [span(max(k, 1), max(d, 1)) for k, d in zip(kernel, dilation, strict=True)]
    separate = _separate_padding(keys, spatial, layout)
    padded = [size + sum(amounts) for size, amounts in zip(spatial, separate, strict=True)]
    activation, parameters = parsed(keys.activation)
    axes = list(zip(padded, reach, (max(s, 1) for s in stride), strict=True))
    name = keys.padding if isinstance(keys.padding, str) else None
    if name:
        padding = tuple(named_padding(name, transposed, *axis) for axis in axes)
    else:
        padding = _amounts(keys, "padding", rank, layout)
    derived: dict[str, Any] = dict(
        transposed=transposed,
        batch=batch,
        in_channels=in_channels,
        out_channels=out_channels,
        groups=groups,
        input=spatial,
        kernel=kernel,
        stride=stride,
        dilation=dilation,
        output_padding=extra,
        output=tuple(
            max(output_size(transposed, *axis, amounts, more), 0)
            for axis, amounts, more in zip(axes, padding, extra, strict=True)
        ),
        padding=padding,
        padding_name=name,
        layout=layout,
        memory={"input": "contiguous", "kernel": "contiguous", "cotangent": "contiguous"}
        | {str(role): view for role, view in keys.memory.items() if view != "contiguous"},
        wrt=wrt,
        activation=activation,
        activation_parameters=parameters,
        separate_padding=separate if any(map(any, separate)) else None,
        final_state=final_state,
        sequences=keys.sequences and tuple(keys.sequences),
        **mesh_of(keys, rank),
    )
    conv = Conv(**{key: getattr(keys, key) for key in CONV_KEYS} | derived)
    _check_expressible(conv)
    bias_size = many(keys.bias_shape)[0] if keys.bias_shape else out_channels
    sizes = Sizes(
        conv,
        (*kernel_channels, *kernel),
        bias_size if keys.bias or keys.bias_shape else None,
        _nonsense(conv, kernel_channels, bias_size),
    )
    check_limits(conv, sizes.kernel_shape, sizes.bias_size, "separable" in many(keys.data))
    return sizes


def _agree(key: str, given: Any, implied: Any, by: str) -> None:
    if given is not None and given != implied:
        raise Contradiction(f"{key}={given} disagrees with {by}, which makes it {implied}", key)


def _rank(keys: Keys) -> int:
    if keys.input_shape:
        return len(keys.input_shape) - 2
    if keys.input is None:
        raise Problem("a case needs input (the spatial sizes) or input_shape")
    if isinstance(keys.input, int) and isinstance(keys.kernel, list) and len(keys.kernel) > 1:
        raise Contradiction(f"input={keys.input} is one axis; list one size per axis", "input")
    return len(many(keys.input))


def _layout(keys: Keys, rank: int) -> str:
    if keys.layout.islower():
        return keys.layout
    if len(keys.layout) != rank + 2:
        raise Contradiction(f"layout={keys.layout} does not fit a {rank}-D input", "layout")
    return "channels_last" if keys.layout.endswith("C") else "channels_first"


def _spatial_part(whole: Any, layout: str) -> tuple[Any, Any, tuple[Any, ...]]:
    """Split one value per axis of the input into batch, channel and spatial values."""
    if layout == "channels_last":
        return whole[0], whole[-1], tuple(whole[1:-1])
    return whole[0], whole[1], tuple(whole[2:])


def _input(keys: Keys, layout: str) -> tuple[int, int | None, tuple[int, ...]]:
    if not keys.input_shape:
        return 1 if keys.batch is None else keys.batch, keys.in_channels, many(keys.input)
    batch, channels, spatial = _spatial_part(keys.input_shape, layout)
    if 0 in (channels, *spatial):
        raise Problem(f"input_shape={keys.input_shape}: only the batch may be 0", "input_shape")
    by = f"input_shape={keys.input_shape} read as {layout.replace('native', 'channels_first')}"
    _agree("batch", keys.batch, batch, by)
    _agree("in_channels", keys.in_channels, channels, by)
    _agree("input", keys.input and list(many(keys.input)), list(spatial), by)
    return batch, channels, spatial


def _kernel_letters(keys: Keys, rank: int, transposed: bool) -> dict[str, int]:
    """The size of `kernel_shape` under each letter of the layout; empty without that key."""
    letters, spatial = keys.kernel_layout, spatial_letters(rank)
    if letters == "native":
        letters = canonical_letters(rank, transposed)[1]
    channels = sorted(letter for letter in letters if letter not in "DHW")
    if channels not in (["I", "O"], ["I", "M"]):
        raise Problem(f"kernel_layout={letters} needs I once, and O or M once", "kernel_layout")
    if "".join(letter for letter in letters if letter in "DHW") != spatial:
        text = f"kernel_layout={letters}: a {rank}-D kernel needs {spatial}, in that order"
        raise Contradiction(text, "kernel_layout")
    if not keys.kernel_shape:
        return {}
    if len(keys.kernel_shape) != rank + 2:
        text = f"kernel_shape={keys.kernel_shape} needs {rank + 2} sizes for a {rank}-D input"
        raise Contradiction(text, "kernel_shape")
    sizes = dict(zip(letters, keys.kernel_shape, strict=True))
    if not all(sizes[letter] for letter in channels):
        raise Problem(f"kernel_shape={keys.kernel_shape} has no channels", "kernel_shape")
    return sizes


def _kernel(keys: Keys, rank: int, filters: dict[str, int]) -> tuple[int, ...]:
    given = None if keys.kernel is None else _per_axis(keys, "kernel", rank, "native", None)
    if filters:
        sizes = tuple(filters[letter] for letter in spatial_letters(rank))
        by = f"kernel_shape read as {''.join(filters)}"
        _agree("kernel", given and list(given), list(sizes), by)
        return sizes
    if given is None:
        raise Problem("a case needs kernel (its spatial sizes) or kernel_shape")
    if min(given) < 0:
        raise Problem(f"kernel={keys.kernel}: a size cannot be negative", "kernel")
    return given


def _channels(
    keys: Keys, inputs: int | None, filters: dict[str, int]
) -> tuple[int, int, int, tuple[int, int]]:
    """Input channels, output channels, groups, and the canonical kernel's first two sizes."""
    transposed, multiplier = keys.op == "conv_transpose", "M" in keys.kernel_layout
    groups = keys.groups if keys.groups is not None else "depthwise" if multiplier else 1
    if inputs is None and filters:
        if transposed or multiplier:
            inputs = filters["I"]
        elif isinstance(groups, int):
            inputs = filters["I"] * max(groups, 1)
        else:
            raise Problem("groups=depthwise with kernel_shape needs in_channels too", "groups")
    inputs = inputs or 1
    outputs = keys.out_channels or (inputs if groups == "depthwise" else 1)
    count = groups if isinstance(groups, int) else inputs
    if multiplier and filters:
        _agree("in_channels", inputs, filters["I"], "kernel_shape")
        outputs = inputs * filters["M"]
        filters = {"O": outputs, "I": 1}
    if multiplier and (transposed or count != inputs or outputs % inputs):
        text = f"kernel_layout={keys.kernel_layout} is for a depthwise conv, not transposed"
        raise Contradiction(text, "kernel_layout")
    if not filters:
        whole, split = (inputs, outputs) if transposed else (outputs, inputs)
        return inputs, outputs, count, (whole, max(split // max(count, 1), 1))
    if transposed:
        outputs = keys.out_channels or filters["O"] * max(count, 1)
        return inputs, outputs, count, (filters["I"], filters["O"])
    _agree("out_channels", keys.out_channels, filters["O"], "kernel_shape")
    return inputs, filters["O"], count, (filters["O"], filters["I"])


def _per_axis(keys: Keys, key: str, rank: int, layout: str, neutral: int | None) -> tuple[Any, ...]:
    """One value per spatial axis. TensorFlow's lists also have `neutral` for batch and channels."""
    given = getattr(keys, key)
    values = many(given)
    if len(values) in (1, rank):
        return values * (rank // len(values))
    if len(values) != rank + 2 or neutral is None:
        raise Contradiction(f"{key}={given}: give one value, or {rank} for a {rank}-D input", key)
    if layout == "native":
        raise Problem(
            f"{key}={given} has {len(values)} values for {rank} spatial axes. If it includes batch "
            "and channels, as in TensorFlow, say which is which with layout (such as NHWC)",
            key,
        )
    batch, channel, spatial = _spatial_part(values, layout)
    if {*_as_pair(batch), *_as_pair(channel)} != {neutral}:
        text = f"{key}={given}: in {layout}, the batch and channel values must be {neutral}"
        raise Contradiction(text, key)
    return spatial


def _as_pair(amount: Any) -> tuple[int, int]:
    return amount if isinstance(amount, tuple) else (amount, amount)


def _amounts(keys: Keys, key: str, rank: int, layout: str) -> tuple[tuple[int, int], ...]:
    given = many(getattr(keys, key))
    if len(given) == 2 * rank and all(isinstance(amount, int) for amount in given):
        raise Problem(
            f"{key}={list(given)}: a flat list has one number per axis, and frameworks order "
            "longer ones differently. Write [[before, after], ...]",
            key,
        )
    return tuple(map(_as_pair, _per_axis(keys, key, rank, layout, 0)))


def _separate_padding(
    keys: Keys, spatial: tuple[int, ...], layout: str
) -> tuple[tuple[int, int], ...]:
    if keys.separate_padding is None:
        return ((0, 0),) * len(spatial)
    found = _amounts(keys, "separate_padding", len(spatial), layout)
    for size, (before, after) in zip(spatial, found, strict=True):
        if size + min(before, 0) + min(after, 0) < 1:
            text = f"separate_padding={[before, after]} crops all of an axis of {size}"
            raise Contradiction(text, "separate_padding")
    return found


def _check_expressible(conv: Conv) -> None:
    """Refuse what could not even be put to a framework."""
    if conv.autocast and conv.dtype != "float32":
        text = f"autocast={conv.autocast} takes float32 operands, not dtype={conv.dtype}"
        raise Contradiction(text, "autocast")
    if any(conv.output_padding) and not conv.transposed:
        raise Contradiction("output_padding needs op: conv_transpose", "output_padding")
    if any(conv.output_padding) and conv.padding_name in SIZE_KEEPING:
        text = f"transposed padding={conv.padding_name} gives input*stride: no output_padding"
        raise Contradiction(text, "output_padding")
    if conv.transposed and conv.padding_mode != "zeros":
        text = f"padding_mode={conv.padding_mode}: a transposed convolution crops, it does not pad"
        raise Contradiction(text, "padding_mode")


def _nonsense(conv: Conv, kernel: tuple[int, int], bias_size: int) -> Contradiction | None:
    for key, least in ("kernel", 1), ("stride", 1), ("dilation", 1), ("output_padding", 0):
        if min(getattr(conv, key)) < least:
            return Contradiction(f"{key}={list(getattr(conv, key))} must be at least {least}", key)
    for key in "in_channels", "out_channels":
        if conv.groups < 1 or getattr(conv, key) % conv.groups:
            text = f"groups={conv.groups} does not divide {key}={getattr(conv, key)}"
            return Contradiction(text, "groups")
    inputs, outputs = conv.in_channels, conv.out_channels
    if kernel != (
        (inputs, outputs // conv.groups) if conv.transposed else (outputs, inputs // conv.groups)
    ):
        i, o = kernel if conv.transposed else kernel[::-1]
        return Contradiction(
            f"kernel_shape, read as {conv.kernel_layout.replace('native', 'channels first')}, has "
            f"I={i} and O={o}, which does not fit in_channels={inputs}, out_channels={outputs} "
            f"and groups={conv.groups}",
            "kernel_shape",
        )
    if bias_size != outputs:
        text = f"bias_shape=[{bias_size}] does not fit out_channels={outputs}"
        return Contradiction(text, "bias_shape")
    for size, amounts in zip(conv.padded_input, conv.padding, strict=True):
        most = size - (conv.padding_mode == "reflect")
        if conv.padding_mode != "zeros" and not 0 <= min(amounts) <= max(amounts) <= most:
            text = f"padding_mode={conv.padding_mode} on an axis of {size} takes 0 to {most}"
            return Contradiction(f"{text}, not padding={list(amounts)}", "padding")
    return None
