"""A case whose keys are being chosen. Features and conditions read it as they read a case."""

from collections.abc import Mapping
from typing import Any

from conformance.generation.stable_random import StableRandom
from conformance.model.activations import parsed
from conformance.model.computation import Computation
from conformance.model.conv import NEIGHBOURS, Conv
from conformance.model.geometry import amounts_of, formula_output

# What a case file has for the data that a draft calls `literal`.
_LITERALS = {"data": {"input": 2}, "cotangent": 2}


class Undecided(Exception):
    """The argument is a key that has no value yet."""


def _key(name: str) -> Any:
    return property(lambda draft: draft.__getattr__(name))


class Draft:
    # What follows from the keys follows as in a case.
    depthwise, positions, multiplications = Conv.depthwise, Conv.positions, Conv.multiplications
    padded_input, history = Conv.padded_input, Conv.history
    elements, unfolded, shape = Computation.elements, Computation.unfolded, Conv.shape
    term_counts = property(vars(Computation)["term_counts"].func)

    def __init__(self, hints: Mapping[str, list[Any]], pinned: Mapping[str, Any]) -> None:
        # By feature, the numbers, lists and words that the scope names.
        self.hints = hints
        self.values = dict(pinned)
        # The keys that have been read, which are to blame if a test then fails.
        self.read: set[str] = set()
        # The random numbers of the key that is being chosen.
        self.rng = StableRandom(0)
        self.conv: Any = self

    def __getattr__(self, name: str) -> Any:
        if name not in self.values:
            raise Undecided(name)
        self.read.add(name)
        return self.values[name]

    # These are read most often, and a property is far quicker than a failed look-up.
    rank, op, kernel, stride = map(_key, ("rank", "op", "kernel", "stride"))
    dilation, input, groups, batch = map(_key, ("dilation", "input", "groups", "batch"))
    padding_mode, output_padding = map(_key, ("padding_mode", "output_padding"))

    @property
    def transposed(self) -> bool:
        return bool(self.op == "conv_transpose")

    @property
    def in_channels(self) -> Any:
        return self.groups * self.in_channels_per_group

    @property
    def out_channels(self) -> Any:
        return self.groups * self.out_channels_per_group

    @property
    def padding_name(self) -> str | None:
        padding = self.__getattr__("padding")
        return padding if isinstance(padding, str) else None

    @property
    def padding(self) -> Any:
        name = self.padding_name
        return amounts_of(self.conv, name) if name else self.values["padding"]

    @property
    def output(self) -> tuple[int, ...]:
        return tuple(max(size, 0) for size in formula_output(self.conv))

    @property
    def activation(self) -> str | None:
        return parsed(self.__getattr__("activation"))[0]

    @property
    def activation_parameters(self) -> tuple[float, ...]:
        return parsed(self.__getattr__("activation"))[1]

    @property
    def final_state(self) -> bool:
        return "final_state" in self.checks

    @property
    def neighbours(self) -> set[str]:
        return {name for name in NEIGHBOURS if name != "final_state" and getattr(self, name)}

    def changes_in(self, predecessor: dict[str, Any]) -> dict[str, Any]:
        """A draft's predecessor is only its changes."""
        return predecessor

    def numbers(self, feature: str) -> list[int]:
        return [hint for hint in self.hints.get(feature, ()) if type(hint) is int]

    def hinted_axes(self, feature: str, usual: tuple[int, ...]) -> list[tuple[int, ...]]:
        """Each hinted number on one axis and then on all, and the hinted lists."""
        found = [
            tuple(number if axis in (n, None) else size for n, size in enumerate(usual))
            for axis in (*range(len(usual))[::-1], None)
            for number in self.rng.shuffled(self.numbers(feature))
        ]
        lists = (hint for hint in self.hints.get(feature, ()) if isinstance(hint, list))
        return found + [
            tuple(hint) for hint in lists if list(map(type, hint)) == [int] * len(usual)
        ]

    def keys(self) -> dict[str, Any]:
        """As a case file has them."""
        keys = {name: value for name, value in self.values.items() if value is not None}
        for name in "rank", "in_channels_per_group", "out_channels_per_group":
            del keys[name]
        keys |= {k: v for k, v in _LITERALS.items() if keys[k] in ("literal", ("literal",))}
        return keys | {"in_channels": self.in_channels, "out_channels": self.out_channels}
