"""The keys of a case file and the type of each. What they mean together is in resolve.py."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from conformance.checks.registry import DEFAULT_CHECKS, REGISTRY
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES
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


class Keys(Model):
    """The keys that say what a case computes."""

    op: Literal["conv", "conv_transpose"] = Field("conv", description="conv or conv_transpose")
    input: Positive | Annotated[list[Positive], Field(min_length=1, max_length=3)] | None = Field(
        None,
        description="1 to 3 spatial sizes of at least 1, such as [8, 6]; "
        "a whole shape goes in input_shape",
    )
    kernel: PerAxis | None = Field(None, description=_PER_AXIS)
    stride: PerAxis = Field(1, description=_PER_AXIS)
    dilation: PerAxis = Field(1, description=_PER_AXIS)
    output_padding: PerAxis = Field(0, description=_PER_AXIS)
    batch: Count | None = Field(None, description="a whole number, 0 or more")
    in_channels: Positive | None = Field(None, description="a whole number, 1 or more")
    out_channels: Positive | None = Field(None, description="a whole number, 1 or more")
    input_shape: Shape | None = Field(None, description="3 to 5 sizes, in the order of layout")
    kernel_shape: Shape | None = Field(
        None, description="3 to 5 sizes, in the order of kernel_layout"
    )
    bias_shape: Positive | Annotated[list[Positive], Field(min_length=1, max_length=1)] | None = (
        Field(None, description="one size, such as [16]")
    )
    groups: Whole | Literal["depthwise"] | None = Field(
        None, description="a whole number or depthwise"
    )
    padding: PaddingName | Whole | list[Whole | tuple[Whole, Whole]] = Field(
        "valid",
        description="valid, same, same_lower, causal, full, a number, one number per axis, "
        "or one [before, after] per axis",
    )
    padding_mode: Literal["zeros", "reflect", "replicate", "circular"] = Field(
        "zeros", description="zeros, reflect, replicate or circular"
    )
    bias: bool | None = Field(None, description="true or false")
    layout: str = Field(
        "native",
        pattern=r"^(native|channels_first|channels_last|NC(W|HW|DHW)|N(W|HW|DHW)C)$",
        description="native, channels_first, channels_last, or letters such as NCHW, NWC or NDHWC",
    )
    kernel_layout: str = Field(
        "native",
        pattern=r"^(native|[OIMDHW]{3,5})$",
        description="native, or letters such as OIHW, HWIO, OHWI, HWOI or HWIM",
    )
    memory: dict[Literal["input", "kernel", "bias", "cotangent"], Memory] = Field(
        default_factory=dict,
        description="a mapping from input, kernel, bias or cotangent to contiguous, sliced, "
        "transposed, broadcast, offset or channel_slice",
    )
    dtype: Dtype = Field(DEFAULT_DTYPE, description=choices(DTYPES))
    autocast: Autocast | None = Field(None, description="float16 or bfloat16")
    wrt: Operand | list[Operand] | None = Field(
        None, description="a list of any of input, kernel and bias"
    )
    data: (
        DataKind
        | Annotated[list[DataKind], Field(min_length=1)]
        | Annotated[dict[Operand, Values], Field(min_length=1)]
        | NpzName
    ) = Field(
        ["integers", "real"],
        description=f"any of {choices(DATA_KINDS, 'and')}; a mapping from input, kernel and bias "
        "to values; or the name of an .npz file",
    )
    cotangent: Literal["random", "ones"] | Values = Field(
        "random", description="random, ones, or values"
    )
    magnitude: dict[Literal["input", "kernel", "cotangent"], Exponent] | None = Field(
        None, description="a mapping from input, kernel or cotangent to a power of two, such as -20"
    )
    after: dict[str, Any] | Annotated[list[dict[str, Any]], Field(max_length=limits.AFTER)] = Field(
        default_factory=list,
        description=f"a mapping of keys, or a list of up to {limits.AFTER} such mappings",
    )
    seed: Count = Field(0, description="a whole number, 0 or more")
    repeat: Annotated[Positive, Field(le=limits.REPEAT)] = Field(
        1, description=f"a whole number from 1 to the limit of {limits.REPEAT:,}"
    )
    checks: CheckName | Annotated[list[CheckName], Field(min_length=1)] | None = Field(
        None, description=f"a list of any of {choices(REGISTRY, 'and')}"
    )
    expect: (
        Literal["rejected", "rejected_or_correct", "accepted"] | dict[DefaultCheck, Values] | None
    ) = Field(
        None,
        description="rejected, rejected_or_correct, accepted, or a mapping from "
        f"{choices(DEFAULT_CHECKS)} to values",
    )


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


class File(Model):
    format: Literal[1] = Field(
        1, description=f"{FORMAT}; a later format needs a later conv-conformance"
    )
    anchors: Any = Field(None, description="anything: a place to define YAML anchors")
    cases: list[Any] = Field(min_length=1, description="a list of at least one case")
