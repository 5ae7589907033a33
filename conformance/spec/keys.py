"""The keys that say what a case computes, each once. resolve.py says what they mean together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from conformance.checks.registry import DEFAULT_CHECKS, REGISTRY, default_checks
from conformance.model.activations import ACTIVATIONS, written
from conformance.model.conv import Conv
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES, SPELLINGS
from conformance.model.layouts import Layouts, spatial_letters
from conformance.model.roles import DIFFERENTIABLE, OPERANDS
from conformance.model.splits import AXES
from conformance.oracle.draws import DATA_KINDS
from conformance.spec import limits
from conformance.spec.validation import Model, choices


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    return value


Whole = Annotated[int, Field(ge=-(2**40), le=2**40), BeforeValidator(_not_boolean)]
Count = Annotated[int, Field(ge=0, le=2**40), BeforeValidator(_not_boolean)]
Positive = Annotated[int, Field(ge=1, le=2**40), BeforeValidator(_not_boolean)]
Exponent = Annotated[int, Field(ge=-1024, le=1024), BeforeValidator(_not_boolean)]
PerAxis = Whole | list[Whole]
Shape = Annotated[list[Count], Field(min_length=3, max_length=5)]
Values = list[Any] | float
Operand = Literal["input", "kernel", "bias"]
Differentiable = Literal["input", "kernel", "bias", "residual", "state"]
Amounts = Whole | list[Whole | tuple[Whole, Whole]]
Side = Literal["before", "after"]
_Parts = Annotated[int, Field(ge=2, le=limits.DEVICES), BeforeValidator(_not_boolean)]
_Limit = Annotated[float, Field(ge=-4096, le=4096), BeforeValidator(_not_boolean)]
_Slope = Annotated[float, Field(ge=-1, le=1), BeforeValidator(_not_boolean)]
Memory = Literal["contiguous", "sliced", "transposed", "broadcast", "offset", "channel_slice"]
Viewed = Literal[
    "input", "kernel", "bias", "cotangent", "residual", "norm", "state", "final_cotangent"
]
Autocast = Literal["float16", "bfloat16"]
PaddingMode = Literal["zeros", "reflect", "replicate", "circular"]
PaddingName = Literal["valid", "same", "same_lower", "causal", "full", "causal_frames"]
# For a condition, `causal_frames` is a kind of `causal`.
PADDING_STYLES = get_args(PaddingName)[:-1]
NpzName = Annotated[str, Field(pattern=r"\.npz$")]

# The checks for which a report can give values.
_REPORTED = tuple(name for name in DEFAULT_CHECKS if not REGISTRY[name].neighbour)

# These lists come from tables, which a type checker cannot follow.
if TYPE_CHECKING:
    CheckName = str
    DefaultCheck = str
    DataKind = str
    Dtype = str
    SplitAxis = str
    ActivationName = str
else:
    CheckName = Literal[tuple(REGISTRY)]
    DefaultCheck = Literal[_REPORTED]
    DataKind = Literal[DATA_KINDS]
    Dtype = Literal[tuple(DTYPES)]
    SplitAxis = Literal[AXES]
    ActivationName = Literal[tuple(name for name in ACTIVATIONS if name != "clamp")]

Activation = (
    ActivationName
    | Annotated[dict[Literal["clamp"], tuple[_Limit, _Limit]], Field(min_length=1)]
    | Annotated[dict[Literal["leaky_relu"], _Slope], Field(min_length=1)]
)
ACTIVATION = (
    f"{', '.join(name for name in ACTIVATIONS if name != 'clamp')}, "
    "{clamp: [low, high]} within ±4096, or {leaky_relu: a slope within ±1}"
)
_PER_AXIS = "a whole number, or one per spatial axis"


Resolved = Mapping[str, Any]


@dataclass(frozen=True)
class Key:
    """What there is to say of a key besides its type, its default and its description."""

    # The frameworks' names for it.
    also: tuple[str, ...] = ()
    # If its values are words, which may be typed in any case: their other spellings.
    synonyms: Mapping[str, str] | None = None
    # Its resolved value in a case, if that is not the field of its name. None is left out.
    of: Callable[[Any], Any] | None = None
    # The resolved value at which it is no part of an id, if that is not its default.
    plain: Callable[[Resolved], Any] | None = None
    # How a case's line shows it, given its value and all the keys. Unless `always`, the line
    # leaves it out at its plain value.
    words: Callable[[Any, Resolved], str] | None = None
    always: bool = False


def _key(default: Any, description: str, **about: Any) -> Any:
    field: Any = Field(default, description=description)
    field.metadata.append(Key(**about))
    return field


def _times(sizes: list[int]) -> str:
    return "×".join(map(str, sizes))


def _per_axis(name: str, default: int, *also: str) -> Any:
    return _key(
        default,
        _PER_AXIS,
        also=also,
        plain=lambda keys: [default] * len(keys["input"]),
        words=lambda v, _: f"{name} {_times(v if len(set(v)) > 1 else v[:1])}",
    )


def _padding_words(padding: Any, _: Resolved) -> str:
    if isinstance(padding, str):
        return padding
    return "padding " + "×".join(str(a) if a == b else f"({a},{b})" for a, b in padding)


def _layout_words(layout: str, keys: Resolved) -> str:
    spatial = spatial_letters(len(keys["input"]))
    letters = {"channels_first": f"NC{spatial}", "channels_last": f"N{spatial}C"}
    return f"{letters.get(layout, layout)}/{keys['kernel_layout']}".replace("native/native", "")


def _after_words(predecessors: list[Resolved], _: Resolved) -> str:
    changes = (" ".join(f"{key}={value}" for key, value in one.items()) for one in predecessors)
    return ", ".join(f"after {text or 'the same'}" for text in changes)


def _rejected_kernel(case: Any) -> Any:
    """Only in a request with no meaning may the shapes disagree with the sizes."""
    rejected = case.expect == "rejected"
    return Layouts.of(case.conv).shape("kernel", case.kernel_shape) if rejected else None


class Keys(Model):
    """The keys that say what a case computes."""

    op: Literal["conv", "conv_transpose"] = _key(
        "conv",
        "conv or conv_transpose",
        synonyms=dict.fromkeys(["convtranspose", "transposed_conv", "deconv"], "conv_transpose"),
        of=lambda case: "conv_transpose" if case.conv.transposed else "conv",
        words=lambda op, k: f"{op} {k['batch']}, {k['in_channels']}→{k['out_channels']}",
        always=True,
    )
    batch: Count | None = _key(
        None, "a whole number, 0 or more", also=("batch_size",), plain=lambda _: 1
    )
    in_channels: Positive | None = _key(None, "a whole number, 1 or more", plain=lambda _: 1)
    out_channels: Positive | None = _key(
        None, "a whole number, 1 or more", also=("filters",), plain=lambda _: 1
    )
    input: Positive | Annotated[list[Positive], Field(min_length=1, max_length=3)] | None = _key(
        None,
        "1 to 3 spatial sizes of at least 1, such as [8, 6]; a whole shape goes in input_shape",
        words=lambda sizes, _: _times(sizes),
    )
    kernel: PerAxis | None = _key(
        None, _PER_AXIS, also=("kernel_size",), words=lambda sizes, _: f"kernel {_times(sizes)}"
    )
    stride: PerAxis = _per_axis("stride", 1, "strides", "window_strides")
    dilation: PerAxis = _per_axis("dilation", 1, "dilations", "dilation_rate", "rhs_dilation")
    output_padding: PerAxis = _per_axis("output padding", 0)
    input_shape: Shape | None = _key(
        None, "3 to 5 sizes, in the order of layout", of=lambda _: None
    )
    kernel_shape: Shape | None = _key(
        None,
        "3 to 5 sizes, in the order of kernel_layout",
        also=("filter_shape", "weight_shape"),
        of=_rejected_kernel,
    )
    bias_shape: Positive | Annotated[list[Positive], Field(min_length=1, max_length=1)] | None = (
        _key(
            None,
            "one size, such as [16]",
            of=lambda case: [case.bias_size] if case.expect == "rejected" and case.bias else None,
        )
    )
    groups: Whole | Literal["depthwise"] | None = _key(
        None,
        "a whole number or depthwise",
        also=("group", "feature_group_count"),
        synonyms={},
        plain=lambda _: 1,
        words=lambda groups, _: f"groups {groups}",
    )
    padding: PaddingName | Amounts = _key(
        "valid",
        "valid, same, same_lower, causal, causal_frames, full, a number, one number per axis, "
        "or one [before, after] per axis",
        synonyms={"same_upper": "same"},
        of=lambda case: case.conv.padding_name or case.conv.padding,
        words=_padding_words,
        always=True,
    )
    padding_mode: PaddingMode = _key(
        "zeros",
        "zeros, reflect, replicate or circular",
        synonyms={"zero": "zeros", "edge": "replicate", "wrap": "circular"},
        words=lambda mode, _: mode,
    )
    bias: bool | None = _key(
        None, "true or false", also=("use_bias",), plain=lambda _: False, words=lambda *_: "bias"
    )
    separate_padding: Amounts | None = _key(
        None,
        "one [before, after] per axis",
        words=lambda amounts, keys: f"separate {_padding_words(amounts, keys)}",
    )
    state: bool = _key(
        False, "true or false", of=lambda case: case.conv.state or None, words=lambda *_: "state"
    )
    sequences: Annotated[list[Positive], Field(min_length=1)] | None = _key(
        None,
        "a list of lengths, each 1 or more",
        words=lambda lengths, _: f"sequences {'+'.join(map(str, lengths))}",
    )
    batch_norm: bool = _key(
        False,
        "true or false",
        of=lambda case: case.conv.batch_norm or None,
        words=lambda *_: "batch norm",
    )
    activation: Activation | None = _key(
        None,
        ACTIVATION,
        synonyms={"swish": "silu", "hard_swish": "hardswish", "leakyrelu": "leaky_relu"},
        of=lambda case: written(case.conv.activation, case.conv.activation_parameters),
        words=lambda value, _: str(value).replace("'", "").strip("{}").replace(":", ""),
    )
    residual: Side | None = _key(
        None,
        "before or after (the activation)",
        synonyms={},
        words=lambda side, _: f"residual {side}",
    )
    layout: Annotated[
        str, Field(pattern=r"^(native|channels_first|channels_last|NC(W|HW|DHW)|N(W|HW|DHW)C)$")
    ] = _key(
        "native",
        "native, channels_first, channels_last, or letters such as NCHW, NWC or NDHWC",
        also=("data_format",),
        synonyms={"ncl": "NCW", "nlc": "NWC"},
        words=_layout_words,
        always=True,
    )
    kernel_layout: Annotated[str, Field(pattern=r"^(native|[OIMDHW]{3,5})$")] = _key(
        "native", "native, or letters such as OIHW, HWIO, OHWI, HWOI or HWIM", synonyms={}
    )
    memory: dict[Viewed, Memory] = _key(
        {},
        f"a mapping from {choices(get_args(Viewed))} to {choices(get_args(Memory))}",
        synonyms={},
        words=lambda views, _: ", ".join(f"{view} {role}" for role, view in views.items()),
    )
    dtype: Dtype = _key(
        DEFAULT_DTYPE, choices(DTYPES), synonyms=SPELLINGS, words=lambda v, _: v, always=True
    )
    autocast: Autocast | None = _key(
        None,
        "float16 or bfloat16",
        synonyms=SPELLINGS | {"mixed_float16": "float16", "mixed_bfloat16": "bfloat16"},
        words=lambda dtype, _: f"autocast to {dtype}",
    )
    split: SplitAxis | Annotated[list[SplitAxis], Field(min_length=1, max_length=2)] | None = _key(
        None,
        f"{choices(AXES)}; or a list of two of them",
        synonyms={},
        words=lambda axes, keys: f"split by {' and '.join(axes)} over {_times(keys['devices'])}",
    )
    devices: _Parts | Annotated[list[_Parts], Field(min_length=1, max_length=2)] | None = _key(
        None,
        f"a whole number from 2 to {limits.DEVICES}, or one for each split axis",
        plain=lambda keys: [2] * len(keys.get("split", ())),
    )
    wrt: Differentiable | list[Differentiable] | None = _key(
        None,
        "a list of any of input, kernel, bias, residual and state",
        synonyms={},
        plain=lambda keys: [*OPERANDS[:2], *filter(keys.get, DIFFERENTIABLE[2:])],
    )
    data: (
        DataKind
        | Annotated[list[DataKind], Field(min_length=1)]
        | Annotated[dict[Operand, Values], Field(min_length=1)]
        | NpzName
    ) = _key(
        ["integers", "real"],
        f"any of {choices(DATA_KINDS, 'and')}; a mapping from input, kernel and bias "
        "to values; or the name of an .npz file",
        synonyms={},
    )
    cotangent: Literal["random", "ones"] | Values = _key(
        "random", "random, ones, or values", synonyms={}
    )
    magnitude: dict[Literal["input", "kernel", "cotangent"], Exponent] | None = _key(
        None,
        "a mapping from input, kernel or cotangent to a power of two, such as -20",
        synonyms={},
        words=lambda powers, _: ", ".join(f"{r} × 2^{n}" for r, n in powers.items() if n),
    )
    after: dict[str, Any] | Annotated[list[dict[str, Any]], Field(max_length=limits.AFTER)] = _key(
        [],
        f"a mapping of keys, or a list of up to {limits.AFTER} such mappings",
        of=lambda case: list(map(case.changes_in, case.after)) or None,
        words=_after_words,
    )
    seed: Count = _key(0, "a whole number, 0 or more")
    repeat: Annotated[Positive, Field(le=limits.REPEAT)] = _key(
        1, f"a whole number from 1 to the limit of {limits.REPEAT:,}"
    )
    checks: CheckName | Annotated[list[CheckName], Field(min_length=1)] | None = _key(
        None,
        f"a list of any of {choices(REGISTRY, 'and')}",
        synonyms={},
        plain=lambda keys: list(default_checks(keys.get("wrt", OPERANDS), bool(keys.get("state")))),
    )
    expect: (
        Literal["rejected", "rejected_or_correct", "accepted"] | dict[DefaultCheck, Values] | None
    ) = _key(
        None,
        "rejected, rejected_or_correct, accepted, or a mapping from "
        f"{choices(_REPORTED)} to values",
        synonyms={},
    )


KEYS: dict[str, Key] = {
    name: next(about for about in field.metadata if isinstance(about, Key))
    for name, field in Keys.model_fields.items()
}
# Those that are fields of a `Conv`.
CONV_KEYS = KEYS.keys() & {field.name for field in fields(Conv)}
