"""Runs a pydantic model and turns its first complaint into one plain sentence."""

import difflib
import reprlib
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from conformance.interrupts import interruptible
from conformance.spec.problems import Problem, line_of


class Model(BaseModel):
    """Each field's description completes the sentence "expected ..."."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    # The keys whose values no message may show.
    secret: ClassVar[tuple[str, ...]] = ()


M = TypeVar("M", bound=Model)


def validate(model: type[M], given: Any, what: str) -> M:
    if not isinstance(given, dict):
        raise Problem(f"{what} must be a mapping of keys to values, not {reprlib.repr(given)}")
    fields = model.model_fields
    for key in given:
        if key not in fields:
            raise Problem(unknown("key", key, fields), key, line_of(given, key))
    try:
        with interruptible():
            return model.model_validate(given)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
    key = str(first["loc"][0]) if first["loc"] else ""
    if key not in fields:
        raise Problem(first["msg"], line=line_of(given))
    if key not in given:
        raise Problem(f"{what} needs the key {key}", line=line_of(given))
    shown = key if key in model.secret else f"{key}={reprlib.repr(given[key])}"
    text = f"{shown}: expected {fields[key].description}"
    raise Problem(text, key, line_of(given, key))


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    known = list(known)
    for nearest in difflib.get_close_matches(name[:100].lower(), known, n=1, cutoff=0.5):
        return f"unknown {what} {name[:100]!r}; did you mean {nearest!r}?"
    return f"unknown {what} {name[:100]!r}; choose from {', '.join(known)}"


def choices(words: Iterable[str], last: str = "or") -> str:
    """The words as prose: "a, b or c"."""
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def many(value: Any) -> tuple[Any, ...]:
    """A key that takes one value or a list of them, as a tuple."""
    return tuple(value) if isinstance(value, list | tuple) else (value,)
