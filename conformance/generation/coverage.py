"""How often a few cases have met each kind of each feature: alone, in pairs and in threes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from conformance.oracle.definition import Array
from conformance.spec.case import Case
from conformance.spec.features import FEATURES, Feature
from conformance.spec.resolve import resolve

# Libraries choose a kernel by these features, so their kinds weigh double.
_CHOOSING = ("rank", "op", "kernel", "stride", "groups", "layout", "dtype")
# They have the most kernels for layers like these, so the kinds that these have weigh double too.
_LAYER = {"batch": 2, "in_channels": 32, "input": [14, 14]}
_USUAL_LAYERS: list[dict[str, Any]] = [
    {"kernel": 3, "padding": 1, "out_channels": 32},
    {"kernel": 1, "out_channels": 64, "bias": True, "layout": "channels_last"},
    {"kernel": 3, "stride": 2, "padding": "same", "groups": "depthwise"},
]
# What a trait is worth alone, and what a pair is. Three together are worth 1.
_ALONE, _PAIR = 10**9, 80
# The worth of the first meeting, the second and so on. A fault may need more than is counted here.
_FADING = np.array([16.0, 4, 1, 0])
_CORE = {"output", "grad_input", "grad_kernel"}


class Column(NamedTuple):
    """One way to sort cases into kinds."""

    feature: Feature
    read: Callable[[Any], Hashable]
    # Which of the feature's details it is, or 0 for its kind.
    detail: int = 0


class Coverage:
    """A trait is the number that it gives to one kind in one column. Its sums are of whole numbers,
    so they come out the same on every machine."""

    def __init__(self, most_cases: int, checks: Iterable[str]) -> None:
        """`checks` are those that the subject can have. It may give only one of the results."""
        self._core = _CORE.intersection(checks)
        features = FEATURES.values()
        self.columns = [Column(f, f.kind_of) for f in features if f.tries or f.kind]
        self.columns += [
            Column(f, read, n) for f in features for n, read in enumerate(f.details, 1)
        ]
        self._usual = [resolve(_LAYER | layer) for layer in _USUAL_LAYERS]
        self._numbers: dict[Hashable, int] = {}
        # By trait: which cases have it, its weight, and whether its feature is not a rare one.
        self._has, self._weights, self._common = np.zeros((0, most_cases)), np.zeros(0), np.zeros(0)
        self._cases = 0

    def trait(self, column: Column, case: Any) -> int:
        """Takes a draft too."""
        feature, read, detail = column
        key = feature.name, detail, read(case)
        if key in self._numbers:
            return self._numbers[key]
        choosing = feature.name in _CHOOSING and not detail
        usual = not feature.rare and key[-1] in map(read, self._usual)
        return self._number(key, 2 ** (choosing + usual), not feature.rare)

    def _number(self, key: Hashable, weight: int = 1, common: bool = True) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self._numbers)
            self._has = np.pad(self._has, [(0, 1), (0, 0)])
            self._weights = np.append(self._weights, weight)
            self._common = np.append(self._common, common)
        return self._numbers[key]

    def traits(self, case: Case) -> list[int]:
        if case.expect == "rejected" or case.empty or not case.conv.batch:
            return list(map(self._number, _idle_kinds(case)))
        # A case that leaves a result unchecked covers only how it does so, and with which kernel.
        whole = set(case.checks) >= self._core and not case.may_be_refused
        names = FEATURES if whole else ("wrt", "checks", *_CHOOSING)
        return [self.trait(column, case) for column in self.columns if column.feature.name in names]

    def add(self, traits: Sequence[int]) -> None:
        self._has[traits, self._cases] = 1
        self._cases += 1

    def gain(self, traits: Sequence[int]) -> float:
        """What a case adds, alone and in pairs. A new trait of a rare feature counts a tenth."""
        worth, weights = _worth(self._has[traits]), self._weights[traits]
        alone = (worth.diagonal() == _FADING[0]) @ (1 + 9 * self._common[traits])
        return float(_ALONE * alone + _PAIR * weights @ worth @ weights)

    def gain_beside(self, trait: int, others: Sequence[int]) -> float:
        """What one more trait adds to a case: alone, with each of the others and with each two.
        Rare features do not count in threes."""
        sharing = self._has[others][:, self._has[trait] > 0]
        worth, weights = _worth(sharing), self._weights[others]
        common = weights * self._common[others] * self._common[trait]
        together = _PAIR * worth.diagonal() @ weights + common @ worth @ common / 2
        return float(_ALONE * (not sharing.shape[1]) + self._weights[trait] * together)


def _worth(has: Array) -> Array:
    """For each two of the traits, by how many cases have both."""
    worth: Array = _FADING.take((has @ has.T).astype(int), mode="clip")
    return worth


def _idle_kinds(case: Case) -> list[Hashable]:
    """Where nothing is computed, only the sort of request counts, with one thing at a time."""
    conv = case.conv
    sort = case.expect, case.empty, conv.transposed
    steps = min(*conv.stride, 2), FEATURES["negative_axes"].of(case) > 0
    bias = case.bias and case.bias_size != conv.out_channels
    things = conv.groups > 1, steps, min(*conv.dilation, 2), bias
    return [(sort, *thing) for thing in enumerate(things)]
