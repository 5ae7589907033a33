"""Guesses how to change a case so that one of the subject's comparisons comes out otherwise.

Nothing tells us what the subject computes from the sizes. But each call that reaches a site is a
sample of it. A knob that has equalled the operand in all of them most likely is that operand, and
one that has always divided it is most likely a factor.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence

from conformance.generation.stable_random import StableRandom
from conformance.model.conv import Conv
from conformance.steering.knobs import Knob, knobs_of
from conformance.steering.probes import Comparison, Outcome

# The sizes of a case, and what a site compared on it.
Sample = tuple[Mapping[Knob, int], Comparison]
# The same with one operand's value.
Values = list[tuple[Mapping[Knob, int], int]]
# Compiled code compares a remainder without telling its modulus.
_MODULI = (2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 28, 32, 48, 64, 96, 128, 256)


class Guesser:
    def __init__(
        self, samples: Sequence[Sample], rng: StableRandom, kept: Collection[Knob]
    ) -> None:
        """`kept` are the knobs that should stay as they are, where another will do."""
        self._samples, self._rng, self._kept = samples, rng, kept
        # The knobs that the guess has turned.
        self.turned: list[Knob] = []

    def guess(self, conv: Conv, comparison: Comparison, wanted: Outcome) -> Conv:
        """Raises ValueError if it comes to a size that no case has."""
        rng, places = self._rng, range(len(comparison.left))
        differing = [n for n in places if comparison.left[n] != comparison.right[n]]
        sign = 0 if 0 in wanted else rng.choice(wanted)
        for place in differing if wanted == (0,) and differing else [rng.choice(places)]:
            sides = [self._values(comparison, side, place) for side in ("left", "right")]
            varies = [len({value for _, value in side}) > 1 for side in sides]
            own, other, way = comparison.left[place], comparison.right[place], sign
            chance = 0.4 if varies[1] else 0 if varies[0] else 0.15
            if rng.random() < chance and not comparison.modulus:
                own, other, way = other, own, -sign
                sides.reverse()
            # Most often just past a threshold, and sometimes well past it.
            if len(wanted) > 1 and 0 in wanted and rng.randrange(2):
                way = sum(wanted) * (1 if own == comparison.left[place] else -1)
            margin = 1 if rng.randrange(3) else 1 + rng.randrange(max(abs(other) // 2, 3))
            conv = self._moved(conv, sides[0], own, other + way * margin, comparison.modulus)
        return conv

    def _values(self, comparison: Comparison, side: str, place: int) -> Values:
        alike = (one for one in self._samples if len(one[1].left) == len(comparison.left))
        return [(sizes, getattr(sample, side)[place]) for sizes, sample in alike]

    def _moved(self, conv: Conv, values: Values, own: int, goal: int, modulus: int) -> Conv:
        """Turns one knob, so that an operand which is `own` may become `goal`."""
        rng, operand = self._rng, _Operand(knobs_of(conv), values)
        if modulus:
            goal = own + (goal - own) % modulus
            goal -= modulus if goal > modulus and rng.randrange(2) else 0
        if rng.randrange(12) and (knobs := operand.equals()):
            size = (knob := self._pick(knobs)).of(conv)
            value = size + goal - own
            # A size that has always been below its modulus looks like the remainder itself.
            value = (
                operand.likely_modulus(rng) if value == goal == 0 and rng.randrange(2) else value
            )
        elif rng.randrange(4) and not modulus and (moduli := operand.remainder_of(goal)):
            size = (knob := self._pick(list(moduli))).of(conv)
            value = size + (goal - size) % rng.choice(moduli[knob])
        elif rng.randrange(3) and own > 0 and (knobs := operand.factors()):
            size = (knob := self._pick(knobs)).of(conv)
            is_multiple = modulus and goal % modulus == 0
            value = (
                size * modulus // math.gcd(own, modulus)
                if is_multiple
                else _scaled(size, own, goal)
            )
        else:
            size = (knob := self._pick(operand.related())).of(conv)
            step = modulus or operand.likely_modulus(rng)
            rounded = size + (goal - size) % step or step
            value = rng.choice(
                [size + goal - own, size - goal + own, _scaled(size, own, goal), rounded]
            )
        self.turned.append(knob)
        return knob.turned(conv, value, keeps_shape=bool(rng.randrange(2)))

    def _pick(self, knobs: list[Knob]) -> Knob:
        free = [knob for knob in knobs if knob not in self._kept and knob not in self.turned]
        return self._rng.choice(free or knobs)


class _Operand:
    """What its samples say of one operand."""

    def __init__(self, knobs: list[Knob], values: Values) -> None:
        self._knobs, self._values = knobs, values
        self._most = max(value for _, value in values)

    def _pairs(self, knob: Knob) -> Iterator[tuple[int, int]]:
        """The knob's value and the operand's, in each sample that has that knob."""
        return ((sizes[knob], value) for sizes, value in self._values if knob in sizes)

    def equals(self) -> list[Knob]:
        """The knobs that it has always equalled, or else differed from by a constant."""
        found = [k for k in self._knobs if all(size == value for size, value in self._pairs(k))]
        # A few samples show some constant difference by chance.
        if found or len({value for _, value in self._values}) < 3:
            return found
        sizes, last = self._values[-1]
        knobs = (knob for knob in self._knobs if knob in sizes)
        return [k for k in knobs if all(v - n == last - sizes[k] for n, v in self._pairs(k))]

    def factors(self) -> list[Knob]:
        return [k for k in self._knobs if all(n > 0 and v % n == 0 for n, v in self._pairs(k))]

    def remainder_of(self, goal: int) -> dict[Knob, list[int]]:
        """By knob, the moduli by which the operand has always been that knob's remainder."""
        found: dict[Knob, list[int]] = {}
        for knob in self._knobs if self._most < _MODULI[-1] and goal >= 0 else ():
            common = math.gcd(*(size - value for size, value in self._pairs(knob)))
            if moduli := [
                m for m in _MODULI if common >= m > max(self._most, goal) and not common % m
            ]:
                found[knob] = moduli
        return found or (self._remainder_of_product() if goal == 0 else {})

    def _remainder_of_product(self) -> dict[Knob, list[int]]:
        """The same for a product of two knobs, whose remainder either can bring to 0."""
        found: dict[Knob, list[int]] = {}
        is_telling = self._most < _MODULI[-1] and len({value for _, value in self._values}) > 2
        for first, second in itertools.combinations(self._knobs if is_telling else (), 2):
            both = ((s, v) for s, v in self._values if first in s and second in s)
            common = math.gcd(*(sizes[first] * sizes[second] - value for sizes, value in both))
            if moduli := [m for m in _MODULI if common >= m > self._most and not common % m]:
                found[first] = found[second] = moduli
        return found

    def likely_modulus(self, rng: StableRandom) -> int:
        return rng.choice([m for m in _MODULI if self._most < m <= 4 * self._most + 4] or [16])

    def related(self) -> list[Knob]:
        """Every knob, and several times those that rise and fall with the operand."""

        def agreement(knob: Knob) -> int:
            steps = itertools.pairwise(self._pairs(knob))
            changes = ((n1 - n0) * (v1 - v0) for (n0, v0), (n1, v1) in steps)
            return abs(sum((change > 0) - (change < 0) for change in changes))

        return [*self._knobs, *sorted(self._knobs, key=agreement, reverse=True)[:6] * 5]


def _scaled(size: int, own: int, goal: int) -> int:
    if own <= 0:
        return 2 * size + 1
    return max(-(-size * goal // own) if goal > own else size * goal // own, 1)
