"""A framework call as a value: it can be run, named in a result, and written into a script."""

from __future__ import annotations

from operator import attrgetter
from typing import Any, NamedTuple, Sequence

from conformance import Adapter, Conv, Unsupported
from conformance.model.adapter import is_built_in
from conformance.model.geometry import amounts_of, same_windows, spans
from conformance.model.layouts import Layouts


class Name(str):
    """A tensor, or something in the framework's namespace, among a call's arguments."""

    def __repr__(self) -> str:
        return str(self)


X, W, B, DY = map(Name, ["x", "w", "b", "dy"])


class Call:
    def __init__(self, function: str, *args: Any, **kwargs: Any) -> None:
        self.function = Name(function)
        self.args = args
        self.kwargs = kwargs

    def run(self, **names: Any) -> Any:
        def value(item: Any) -> Any:
            if isinstance(item, Name):
                root, _, rest = item.partition(".")
                return attrgetter(rest)(names[root]) if rest else names[root]
            return item.run(**names) if isinstance(item, Call) else item

        kwargs = {key: value(item) for key, item in self.kwargs.items()}
        return value(self.function)(*map(value, self.args), **kwargs)

    def __repr__(self) -> str:
        words = [*map(repr, self.args), *(f"{key}={item!r}" for key, item in self.kwargs.items())]
        return f"{self.function}({', '.join(words)})"


class Description(NamedTuple):
    """What `describe` returns."""

    layouts: Layouts
    calls: Sequence[Call]
    remark: str

    def __str__(self) -> str:
        return f"{'; '.join(map(repr, self.calls))} on {self.layouts}{self.remark}"


def require_zero_padding(conv: Conv, api: str) -> None:
    if conv.padding_mode != "zeros":
        raise Unsupported(f"{api} pads with zeros only")


def padding_name(conv: Conv, *names: str) -> str | None:
    """The case's own name for its padding if it is among these, else an equivalent one."""
    if conv.padding_name in names:
        return conv.padding_name
    return next((name for name in names if same_windows(conv, amounts_of(conv, name))), None)


def symmetric_padding(conv: Conv) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Padding and output padding for an API that takes one amount per axis, if there are any.

    A transposed convolution that crops less at the end is the same as one with more output padding.
    """
    amounts = tuple(before for before, _ in conv.padding)
    if not conv.transposed:
        fits = same_windows(conv, [(amount, amount) for amount in amounts])
        return (amounts, conv.output_padding) if fits else None
    extra = tuple(
        e + before - after for (before, after), e in zip(conv.padding, conv.output_padding)
    )
    for (before, after), more, stride in zip(conv.padding, extra, conv.stride):
        if before != after and not 0 <= more < stride:
            return None
    return amounts, extra


def require_symmetric(conv: Conv, api: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    found = symmetric_padding(conv)
    if not found:
        raise Unsupported(f"{api} cannot pad the two ends of an axis differently")
    return found


def padding_of_dilated_input(conv: Conv) -> tuple[tuple[int, int], ...]:
    """A transposed convolution as a plain one pads its dilated input, where it would crop."""
    axes = zip(spans(conv), conv.padding, conv.output_padding)
    return tuple((k - 1 - before, k - 1 - after + extra) for k, (before, after), extra in axes)


def require_known_options(adapter: Adapter, names: Sequence[str]) -> None:
    """A user's subclass may have further options of its own."""
    for name in adapter.options.keys() - set(names) if is_built_in(type(adapter)) else ():
        text = f"unknown option {name!r}; {type(adapter).__name__} takes {', '.join(names)}"
        raise Unsupported(text)
