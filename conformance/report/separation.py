"""Finds the shortest condition that tells failing cases from passing ones."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import NamedTuple

from conformance.spec.case import Case
from conformance.spec.features import all_labels, labels_of

_LONGEST = 3
_CANDIDATES = 24
# A further word must improve the F1 score by this much.
_WORTH_A_WORD = 0.03
# A condition that scores less misleads more than it helps.
_TELLING = 0.5
# Fewer cases than this have too much in common by chance.
_EVIDENCE = 3
_SURE = 0.7


class Separation(NamedTuple):
    words: tuple[str, ...]
    # How many of the failing and of the passing cases the condition holds for, and their totals.
    hits: int
    failing: int
    false_alarms: int
    passing: int
    # A bit for each failing case that it holds for, the first case in the lowest.
    explained: int

    @property
    def score(self) -> float:
        f1 = 2 * self.hits / (self.hits + self.failing + self.false_alarms)
        return f1 - _WORTH_A_WORD * len(self.words)

    @property
    def is_a_cause(self) -> bool:
        """Whether cases mostly fail under it, whatever else fails."""
        return self.hits >= max(_EVIDENCE, _SURE * (self.hits + self.false_alarms))

    def __str__(self) -> str:
        return (
            f"{' and '.join(self.words)}: {self.hits:,} of the {self.failing:,} that fail, "
            f"{self.false_alarms:,} of the {self.passing:,} that pass"
        )


def traits(case: Case) -> int:
    """A bit for each label."""
    return sum(holds << bit for bit, holds in enumerate(labels_of(case, splits=True).values()))


def separation(failing: Sequence[int], passing: Sequence[int]) -> Separation | None:
    """The arguments are each case's `traits`. None if no condition says more than the counts."""
    if len(failing) < _EVIDENCE or not passing:
        return None
    # A set of cases is an integer, with the failing ones in its low bits.
    cases = [*failing, *passing][::-1]
    bad, everything = (1 << len(failing)) - 1, (1 << len(cases)) - 1
    sets = {
        word: int("".join(str(case >> bit & 1) for case in cases), 2)
        for bit, word in enumerate(all_labels())
    }
    sets |= {_opposite(word): everything ^ members for word, members in sets.items()}

    def tried(*words: str) -> Separation:
        members = functools.reduce(operator.and_, (sets[word] for word in words), everything)
        hits = (members & bad).bit_count()
        alarms = members.bit_count() - hits
        return Separation(words, hits, len(failing), alarms, len(passing), members & bad)

    common = [word for word in sets if tried(word).hits >= _EVIDENCE]
    best = sorted(common, key=lambda word: -tried(word).score)[:_CANDIDATES]
    words = [word for word in common if word in best]
    conditions = (c for n in range(_LONGEST + 1) for c in itertools.combinations(words, n))
    found = max(itertools.starmap(tried, conditions), key=lambda s: s.score)
    return found if found.words and (found.score > _TELLING or found.is_a_cause) else None


def _opposite(word: str) -> str:
    return word.replace(">", "≤") if ">" in word else f"not {word}"
