"""Makes the cases of --quick. A fault often needs several features at once, and a bundled case has
few. So each key takes the value that has least often met the keys before it."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from conformance.generation.coverage import Coverage
from conformance.generation.draft import Dice, Undecided
from conformance.generation.generator import Aim, chosen_features, is_oversized, size_of, solve
from conformance.model.conv import NEIGHBOURS
from conformance.spec.case import Case
from conformance.spec.conditions import Condition, read_condition
from conformance.spec.features import FEATURES

# The other quick cases are bundled ones, for what is never made, such as invalid requests.
COUNT = 125
# About so many multiplications are allowed to each.
_BUDGET = 1_000_000
# And so many where a library takes groups for one dense layer, and strides for zeros between.
_DENSE_BUDGET = 10_000_000
_MOST_TAPS = 150
# In how many of them a rare feature is free. Those named cost calls, or can hide other faults.
_FREE = {"wrt": 15, "memory": 50, "checks": 32}
_FREE |= dict.fromkeys(("after", "autocast", *NEIGHBOURS), 18)
_FREE_OTHERWISE = 90
# The edges of each size up to this are among the values to choose from, each by this chance.
_TOP_EDGE, _CHANCE_OF_EDGE = 300, 0.2
# Many groups are slow in most libraries, unless the layer is a usual one.
_CHANCE_OF_MANY_GROUPS = 0.05
# A size with so many more binary digits must gain twice as much, which leaves room for the next.
_DIGITS_TO_DOUBLE = 18
# Key by key, nothing would lead to the layers that networks use most. So some cases are made there.
_USUAL_EVERY = 4
_USUAL = [
    read_condition({"rank": 2, "padding_mode": "zeros", "dilation": 1, "stride": stride} | layer)
    for layer in (
        {"kernel": 1, "groups": 1},
        {"kernel": 3, "groups": 1},
        {"kernel": 3, "groups": {"min": 2}, "in_channels_per_group": 1},
    )
    for stride in (1, 2)
]


def covering(scope: Condition, seed: int = 0) -> list[Case]:
    """`COUNT` cases, unless the scope holds fewer."""
    if not (plain := solve(scope, Dice(seed), Aim())):
        return []
    layers = [scope & layer for layer in _USUAL if solve(scope & layer, Dice(seed), Aim())]
    usual = itertools.cycle(layers or [scope])
    fullest = solve(scope, Dice(seed), Aim(chance_of_rare=0)) or plain
    rng, gains, made = Dice(seed), _Gains(fullest.checks), dict[str, Case]()
    places = {
        feature.name: rng.sample(range(COUNT), _FREE.get(feature.name, _FREE_OTHERWISE))
        for feature in chosen_features()
        if feature.rare
    }
    # Each further check has a path of its own for an operand that needs no gradient.
    places["checks"] += places["wrt"]
    for attempt in range(2 * COUNT):
        free = [name for name in places if attempt % COUNT in places[name]]
        is_usual = not attempt % _USUAL_EVERY
        sizes = _edges(rng, _CHANCE_OF_EDGE if is_usual else _CHANCE_OF_MANY_GROUPS)
        aim = Aim(gain=gains.of_values, chance_of_rare=0, free=free, sizes=sizes)
        case = _affordable(next(usual) if is_usual else scope, rng, aim, plain)
        if case and case.id not in made:
            made[case.id] = case
            gains.coverage.add(gains.coverage.traits(case))
        if len(made) == COUNT:
            break
    return list(made.values())


def _edges(rng: Dice, chance_for_groups: float) -> dict[str, list[int]]:
    found = {}
    for name, feature in FEATURES.items():
        chance = chance_for_groups if name == "groups" else _CHANCE_OF_EDGE
        if some := [n for n in feature.edges if n < _TOP_EDGE and rng.random() < chance]:
            found[name] = some
    return found


def _affordable(scope: Condition, rng: Dice, aim: Aim, plain: Case) -> Case | None:
    """The search only estimates the work, and does not foresee the sizes that a scope demands of
    later keys. `plain` was made with no aim, and shows how large the scope needs its cases."""
    for share in 1, 1 / 8, 1 / 64:
        case = solve(scope, rng, replace(aim, budget=share * _BUDGET))
        if not case or (
            case.multiplications <= max(2 * _BUDGET, 4 * plain.multiplications)
            and _dense_work(case) <= 4 * max(_DENSE_BUDGET, _dense_work(plain))
            and not is_oversized(case, plain, _BUDGET)
        ):
            return case
    return None


def _dense_work(case: Case) -> int:
    conv = case.conv
    return conv.batch * conv.in_channels * conv.out_channels * math.prod(conv.output + conv.kernel)


def _is_too_dense(values: Mapping[str, Any]) -> bool:
    """Whether the keys so far leave the others no room within the dense budget."""
    if "input" not in values:
        return size_of("kernel", values["kernel"]) > _MOST_TAPS
    work = math.prod(itertools.starmap(size_of, values.items())) * values.get("groups", 1)
    steps = math.prod(values["stride"])
    dense: float = work * steps if values["op"] == "conv_transpose" else work / steps
    return dense > _DENSE_BUDGET


class _Gains:
    """A column such as `depthwise` counts from the key that settles it."""

    def __init__(self, checks: Iterable[str]) -> None:
        self.coverage = Coverage(COUNT, checks)
        self._order = [feature.name for feature in chosen_features()]
        # By the place of a key, the columns that have been seen to wait for it and for none later.
        self._waiting = [list(self.coverage.columns), *([] for _ in self._order[1:])]
        # By the place of each key on the search's path, the traits that were settled before it.
        self._before: dict[int, list[int]] = {0: []}

    def of_values(self, draft: Any, name: str, _: object) -> Callable[[Any], float]:
        place = self._order.index(name)
        self._before = {n: had for n, had in self._before.items() if n < max(place, 1)}
        last = max(self._before)
        had = self._before[place] = self._before[last] + self._traits(draft, range(last, place))
        beside = functools.cache(lambda trait: self.coverage.gain_beside(trait, had))

        def gain(_: object) -> float:
            size = size_of(name, draft.values[name])
            if size > 2 and _is_too_dense(draft.values):
                return -size
            cost = _DIGITS_TO_DOUBLE + size.bit_length()
            return sum(map(beside, self._traits(draft, [place]))) / cost

        return gain

    def _traits(self, draft: Any, places: Iterable[int]) -> list[int]:
        """Those that the keys in these places settle. To read them lays no blame on those keys."""
        found, blamed = [], set(draft.read)
        for place in places:
            for column in list(self._waiting[place]):
                try:
                    found.append(self.coverage.trait(column, draft))
                except Undecided as undecided:
                    self._waiting[place].remove(column)
                    self._waiting[self._order.index(undecided.args[0])].append(column)
        draft.read = blamed
        return found
