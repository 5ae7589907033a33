"""Counts how often cases have met each trait: alone, in pairs and in triples.

All its sums are of whole numbers, so they come out the same on every machine.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np

from conformance.generation.cost import cost
from conformance.generation.stable_random import StableRandom
from conformance.generation.traits import DISPATCH, QUESTIONS, Question, idle_traits
from conformance.spec.case import Case
from conformance.spec.conditions import Entry

# What a combination is worth when it is first met. Each meeting leaves a quarter, as a fault may
# need more than is counted here.
_FRESH = 64
# What a new trait is worth, and a pair, beside a triple whose traits all have the weight 1.
_ALONE, _PAIR = 20_000, 30
_MOST_TRAITS = 512
_MOST_IN_TRIPLES = 160


class Coverage:
    """A trait is known by a number, which it gets when it is first seen."""

    def __init__(self, gradients: Collection[str]) -> None:
        """`gradients` are those that the subject computes."""
        self._wanted = {"input", "kernel"}.intersection(gradients)
        self._numbers: dict[Hashable, int] = {}
        self._asked: list[tuple[Question | None, Hashable]] = []
        # For each trait that counts in triples: its place there, and by that place its weight.
        self._places: dict[int, int] = {}
        self._weights = np.zeros(_MOST_IN_TRIPLES, np.int64)
        self._pairs = np.full((_MOST_TRAITS,) * 2, _FRESH, np.uint8)
        self._triples = np.full((_MOST_IN_TRIPLES,) * 3, _FRESH, np.uint8)
        self._aimed_at: set[tuple[int, int]] = set()

    def traits(self, case: Case) -> list[int]:
        if case.expect == "rejected" or case.empty or not case.conv.batch:
            return [self._number(None, trait) for trait in idle_traits(case)]
        questions = QUESTIONS if self.is_whole(case) else DISPATCH
        answers = ((question, question.answer(case)) for question in questions)
        return [self._number(one, answer) for one, answer in answers if answer is not None]

    def is_whole(self, case: Case) -> bool:
        """Whether it compares every result, and so covers all that it has."""
        return self._wanted <= set(case.conv.wrt) and not case.may_be_refused

    def _number(self, question: Question | None, answer: Hashable) -> int:
        key = question and question.name, answer
        if key not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._asked.append((question, answer))
            if question and question.weight:
                self._weights[len(self._places)] = question.weight
                self._places[self._numbers[key]] = len(self._places)
        return self._numbers[key]

    def _in_triples(self, traits: Iterable[int]) -> list[int]:
        return [self._places[trait] for trait in traits if trait in self._places]

    def add(self, case: Case) -> None:
        traits = self.traits(case)
        places = self._in_triples(traits)
        self._pairs[np.ix_(traits, traits)] >>= 2
        self._triples[np.ix_(places, places, places)] >>= 2

    def gain(self, traits: Sequence[int]) -> int:
        pairs, places = self._pairs[traits][:, traits], self._in_triples(traits)
        triples, weights = self._triples[places][:, places][:, :, places], self._weights[places]
        alone = np.count_nonzero(pairs.diagonal() == _FRESH) * _FRESH
        # Each pair stands twice in its table, and each triple six times.
        in_triples = int(weights @ (triples @ weights) @ weights) // 6
        return int(_ALONE * alone + _PAIR * int(pairs.sum()) // 2 + in_triples)

    def value(self, case: Case) -> float:
        """What a case would add, for each unit of its cost."""
        return self.gain(self.traits(case)) / cost(case)

    def open_pair(self, rng: StableRandom) -> tuple[Entry, ...]:
        """As a target: two traits that have each been met, and never together. None is given twice.
        Empty if there is none."""
        count = len(self._asked)
        pairs = self._pairs[:count, :count]
        met = pairs.diagonal() < _FRESH
        unmet = np.argwhere(np.triu(pairs == _FRESH) & met & met[:, None])
        for _ in range(min(len(unmet), 200)):
            one, other = unmet[rng.randrange(len(unmet))].tolist()
            asked = [self._asked[one], self._asked[other]]
            if (one, other) not in self._aimed_at and len(
                {q and q.name for q, _ in asked} - {None}
            ) == 2:
                self._aimed_at.add((one, other))
                return tuple(_entry(question, answer) for question, answer in asked if question)
        return ()


def _entry(question: Question, answer: Hashable) -> Entry:
    return Entry(f"trait {question.name}", answer, lambda case: question.answer(case) == answer)
