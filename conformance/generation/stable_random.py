"""Random numbers that are the same in every Python, and cheap to seed."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")
_MASK = (1 << 64) - 1


class StableRandom:
    """SplitMix64."""

    def __init__(self, seed: int) -> None:
        self._state = seed

    def bits(self) -> int:
        value = self._state = (self._state + 0x9E3779B97F4A7C15) & _MASK
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & _MASK
        value = (value ^ value >> 27) * 0x94D049BB133111EB & _MASK
        return value ^ value >> 31

    def random(self) -> float:
        return (self.bits() >> 11) / (1 << 53)

    def randrange(self, count: int) -> int:
        return self.bits() % count

    def choice(self, values: Sequence[T]) -> T:
        return values[self.randrange(len(values))]

    def shuffled(self, values: Sequence[T]) -> list[T]:
        return sorted(values, key=lambda _: self.bits())
