"""The keys of a case file, each declared once. What they mean together is in resolve.py."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from conformance.checks.registry import DEFAULT_CHECKS, REGISTRY, applicable
from conformance.model.conv import Conv
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES, SPELLINGS
from conformance.model.layouts import Layouts, spatial_letters
from conformance.model.roles import OPERANDS
from conformance.oracle.draws import DATA_KINDS
from conformance.spec import limits
from conformance.spec.validation import Model, choices

FORMAT = 1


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
Memory = Literal["contiguous", "sliced", "transposed", "broadcast", "offset", "channel_slice"]
Autocast = Literal["float16", "bfloat16"]
PaddingMode = Literal["zeros", "reflect", "replicate", "circular"]
PaddingName = Literal["valid", "same", "same_lower", "causal", "full"]
NpzName = Annotated[str, Field(pattern=r"\.npz$")]

# These lists come from tables, which a type checker cannot follow.
if TYPE_CHECKING:
    CheckName = str
    DefaultCheck = str
    DataKind = str
    Dtype = str
else:
    CheckName = Literal[tuple(REGISTRY)]
    DefaultCheck = Literal[DEFAULT_CHECKS]
    DataKind = Literal[DATA_KINDS]
    Dtype = Literal[tuple(DTYPES)]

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


def _after_words(neighbours: list[Resolved], _: Resolved) -> str:
    changes = (" ".join(f"{key}={value}" for key, value in one.items()) for one in neighbours)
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
    padding: PaddingName | Whole | list[Whole | tuple[Whole, Whole]] = _key(
        "valid",
        "valid, same, same_lower, causal, full, a number, one number per axis, "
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
    memory: dict[Literal["input", "kernel", "bias", "cotangent"], Memory] = _key(
        {},
        "a mapping from input, kernel, bias or cotangent to contiguous, sliced, "
        "transposed, broadcast, offset or channel_slice",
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
    wrt: Operand | list[Operand] | None = _key(
        None,
        "a list of any of input, kernel and bias",
        synonyms={},
        plain=lambda keys: list(OPERANDS if keys.get("bias") else OPERANDS[:2]),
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
        plain=lambda keys: list(applicable(DEFAULT_CHECKS, keys.get("wrt", OPERANDS))),
    )
    expect: (
        Literal["rejected", "rejected_or_correct", "accepted"] | dict[DefaultCheck, Values] | None
    ) = _key(
        None,
        "rejected, rejected_or_correct, accepted, or a mapping from "
        f"{choices(DEFAULT_CHECKS)} to values",
        synonyms={},
    )


KEYS: dict[str, Key] = {
    name: next(about for about in field.metadata if isinstance(about, Key))
    for name, field in Keys.model_fields.items()
}
# Those that are fields of a `Conv`.
CONV_KEYS = KEYS.keys() & {field.name for field in fields(Conv)}


class Reported(Model):
    backend: str = Field(description="a backend's name")
    versions: str | list[str] | dict[str, str] = Field(
        default_factory=list, description="requirements such as torch==2.13.0"
    )
    python: str | None = Field(None, pattern=r"^3\.[0-9]{1,2}$", description="a version")


class Heading(Model):
    """The keys that name a case and multiply it."""

    name: str = Field(
        pattern=r"^[^\p{Cc}\p{Zl}\p{Zp}]{1,200}$", description="one line of up to 200 characters"
    )
    description: str = Field("", description="text")
    source: str = Field("", description="text, usually the address of a report")
    tags: str | list[str] = Field(default_factory=list, description="a list of words")
    reported: Reported | None = Field(
        None,
        description="{backend: a name, versions: requirements such as torch==2.13.0, python: 3.9}",
    )
    matrix: dict[str, Any] = Field(
        default_factory=dict, description="a mapping from keys to lists of values"
    )
    expand: Literal["product", "pairwise"] = Field("product", description="product or pairwise")
    exclude: dict[str, Any] | list[dict[str, Any]] = Field(
        default_factory=list, description="a list of mappings from matrix keys to values"
    )
    slow: dict[str, Any] | list[dict[str, Any]] = Field(
        default_factory=list, description="a condition, such as {multiplications: {min: 1000000}}"
    )


class File(Model):
    format: Literal[1] = Field(
        1, description=f"{FORMAT}; a later format needs a later conv-conformance"
    )
    anchors: Any = Field(None, description="anything: a place to define YAML anchors")
    cases: list[Any] = Field(min_length=1, description="a list of at least one case")
