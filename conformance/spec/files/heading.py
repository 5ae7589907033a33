"""The keys of a case file that name and multiply its cases, and compute nothing."""

from typing import Any, Literal

from pydantic import Field

from conformance.spec.validation import Model

FORMAT = 1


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
