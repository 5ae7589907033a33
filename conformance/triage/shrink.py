"""Makes a failing case as small and plain as it can be while it fails in the same way."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any

from conformance.checks.gradients import Gradient
from conformance.checks.registry import REGISTRY
from conformance.judging.causes import MAGNITUDE_KINDS
from conformance.judging.intermittence import INTERMITTENT_RUNS
from conformance.judging.symptoms import Symptom
from conformance.judging.verdicts import BAD
from conformance.report.messages import case_line
from conformance.running.runner import Runner
from conformance.running.trials.earlier_cases import needed, preceded
from conformance.running.trials.trial import Trial
from conformance.spec.case import Case
from conformance.spec.identity import brief
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve
from conformance.triage.bench import progress

Keys = dict[str, Any]
_PER_AXIS = (
    "input",
    "kernel",
    "stride",
    "dilation",
    "output_padding",
    "padding",
    "separate_padding",
)
_LONG = 256


def symptoms(trial: Trial) -> list[Symptom]:
    return [Symptom.of(name, c) for name, c in trial.checks.items() if c.verdict in BAD]


def provoke(runner: Runner, case: Case, runs: int) -> Trial:
    """Run a case, and leave no damaged worker behind."""
    trial = runner.attempt(case, runs=runs)
    if runner.may_be_damaged(case, runner.result(trial)):
        runner.discard_executor()
    return trial


def with_its_history(runner: Runner, trial: Trial, earlier: list[Case]) -> Trial | None:
    """A failure as it shows in a fresh worker: alone, or else after the cases that it needs."""
    trials = []

    def recurs(first: Sequence[Case]) -> bool:
        runner.discard_executor()
        trials.append(runner.attempt(preceded(trial.case, first)))
        runner.discard_executor()
        return bool(symptoms(trials[-1]))

    return trials[-1] if recurs([]) or needed(trial.case, earlier, recurs) else None


class Shrinker:
    """`best` is the smallest failing trial so far."""

    def __init__(self, runner: Runner, trial: Trial, symptom: Symptom, intermittent: bool) -> None:
        self.best, self.symptom, self.intermittent = trial, symptom, intermittent
        self._runner = runner
        self._tried = {trial.case.id}
        self.out_of_time = False
        # With this set, a candidate that a known issue explains is not the same failure.
        self.avoid_known = False
        # Left to chance, the scales would change with every size.
        self._pinned: Keys = {}
        if symptom.cause in MAGNITUDE_KINDS:
            self._pinned["magnitude"] = dict(trial.evidence[symptom.check].truth.draw.exponents)

    def shrink(self, seconds: float) -> None:
        """A further call takes up where the time ran out."""
        deadline, improved = time.monotonic() + seconds, True
        self.out_of_time = False
        while improved:
            improved = False
            for keys in _simpler(self.best.case, self.symptom):
                if time.monotonic() > deadline:
                    self.out_of_time = True
                    return
                if improved := self._accepts(keys | self._pinned):
                    progress(f"  still fails: {case_line(self.best.case.keys())}")
                    break

    def _accepts(self, keys: Keys) -> bool:
        original = self.best.case
        try:
            case = resolve(keys, origin=original.origin)
        except Problem:
            return False
        # What a framework may refuse is a different question from what it must compute.
        if case.id in self._tried or case.empty != original.empty:
            return False
        self._tried.add(case.id)
        # Outside its scope, a kernel may be wrong for another reason.
        if self._runner.offer.covers(original) and not self._runner.offer.covers(case):
            return False
        if original.after:
            self._runner.discard_executor()
        trial = provoke(self._runner, case, INTERMITTENT_RUNS if self.intermittent else 1)
        if not self._same(trial) or (self.avoid_known and self._runner.result(trial).known_issue):
            return False
        self.best = trial
        return True

    def _same(self, trial: Trial) -> bool:
        found = symptoms(trial)
        by_turns = self.intermittent and any(map(self.symptom.may_be_overrun_like, found))
        return self.symptom in found or by_turns


def _simpler(case: Case, symptom: Symptom) -> Iterator[Keys]:
    """Candidates, boldest first."""
    keys, check = case.keys(), symptom.check
    if case.literals:
        # Literal values fix the sizes, so nothing else can shrink while they stay.
        keys["expect"] = case.expect
        yield _without(_without(keys, "data"), "cotangent")
        yield keys
        return
    if case.expect == "rejected":
        # Changing other sizes could trade one meaningless request for another.
        yield from (_without(keys, key) for key in ("batch", "dtype"))
        return
    if len(case.checks) > 1 and not REGISTRY[check].implicit:
        if isinstance(gradient := REGISTRY[check], Gradient):
            yield keys | {"checks": [check], "wrt": [gradient.operand]}
        yield keys | {"checks": [check]}
        if case.conv.final_state:
            yield keys | {"checks": [check, "final_state"]}
    yield from _fewer_sequences(keys)
    yield from _less_history(keys)
    if symptom.cause == "saturated":
        yield keys | {"data": ["ones"], "cotangent": "ones"}
    yield from _all_sizes_halved(keys)
    for key in brief(keys):
        if key not in ("input", "kernel", "checks", "wrt", "repeat", "data", "after"):
            yield _without(keys, key)
    for role, view in case.conv.memory.items():
        if view != "contiguous":
            yield keys | {"memory": keys["memory"] | {role: "contiguous"}}
    yield from (keys | {"data": [kind]} for kind in case.data if len(case.data) > 1)
    yield from _fewer_channels(keys)
    explicit = keys | {"padding": [list(amounts) for amounts in case.conv.padding]}
    for axis in range(case.conv.rank):
        yield from _smaller_axis(keys, explicit, axis)
    if case.conv.rank > 1 and keys["kernel_layout"] == "native":
        for axis in range(case.conv.rank):
            listed = (key for key in _PER_AXIS if isinstance(keys.get(key), list))
            yield keys | {key: keys[key][:axis] + keys[key][axis + 1 :] for key in listed}


def _fewer_sequences(keys: Keys) -> Iterator[Keys]:
    lengths = keys.get("sequences", [])
    shorter = [lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :]]
    for n, length in enumerate(lengths):
        shorter.append(lengths[:n] + lengths[n + 1 :])
        shorter += [[*lengths[:n], less, *lengths[n + 1 :]] for less in _below(length, 1)]
    yield from (keys | {"sequences": one, "input": [sum(one)]} for one in shorter if one)


def _less_history(keys: Keys) -> Iterator[Keys]:
    after = keys.get("after", [])
    if after:
        yield _without(keys, "after")
    for n, changes in enumerate(after):
        if len(after) > 1:
            yield keys | {"after": after[:n] + after[n + 1 :]}
        for key in changes:
            yield keys | {"after": [*after[:n], _without(changes, key), *after[n + 1 :]]}


def _without(keys: Keys, dropped: str) -> Keys:
    return {key: value for key, value in keys.items() if key != dropped}


def _below(number: int, least: int) -> list[int]:
    steps = [least, least + 1, number // 2, number * 3 // 4, number - 2, number - 1]
    if number > _LONG:
        # Just past a power of two, and then ever smaller steps towards an edge that is none.
        edge = 1 << (number - 1).bit_length() >> 1
        steps += [edge + 1, edge + 2, *(number - (number >> n) for n in range(3, 24, 2))]
    return sorted({step for step in steps if least <= step < number})


def _all_sizes_halved(keys: Keys) -> Iterator[Keys]:
    groups = keys["groups"]
    halved = {key: -(-keys[key] // groups // 2) * groups for key in ("in_channels", "out_channels")}
    yield (
        keys
        | halved
        | {"batch": -(-keys["batch"] // 2), "input": [-(-n // 2) for n in keys["input"]]}
    )


def _fewer_channels(keys: Keys) -> Iterator[Keys]:
    groups = keys["groups"]
    yield from (keys | {"batch": batch} for batch in _below(keys["batch"], 1))
    for fewer in _below(groups, 1):
        scaled = {key: keys[key] // groups * fewer for key in ("in_channels", "out_channels")}
        yield keys | scaled | {"groups": fewer}
    common = math.gcd(keys["in_channels"], keys["out_channels"]) // groups
    if common > 1:
        yield keys | {key: keys[key] // common for key in ("in_channels", "out_channels")}
    for key in "in_channels", "out_channels":
        yield from (keys | {key: each * groups} for each in _below(keys[key] // groups, 1))


def _smaller_axis(keys: Keys, explicit: Keys, axis: int) -> Iterator[Keys]:
    def changed(base: Keys, **values: Any) -> Keys:
        return base | {k: [*base[k][:axis], v, *base[k][axis + 1 :]] for k, v in values.items()}

    plain = {"input": 1, "kernel": 1, "stride": 1, "dilation": 1, "output_padding": 0}
    if any(keys[key][axis] != least for key, least in plain.items()):
        yield changed(keys, **plain)
    for key, least in plain.items():
        yield from (changed(keys, **{key: value}) for value in _below(keys[key][axis], least))
    size, kernel = keys["input"][axis], keys["kernel"][axis]
    for less in _below(kernel, 1):
        yield changed(keys, kernel=less, input=size - (kernel - less) * keys["dilation"][axis])
    for base, key in (explicit, "padding"), (keys, "separate_padding"):
        before, after = base[key][axis] if key in base else (0, 0)
        nearer = [amount - (amount > 0) + (amount < 0) for amount in (before, after)]
        for amounts in [0, 0], nearer, [nearer[0], after], [before, nearer[1]]:
            if amounts != [before, after]:
                yield changed(base, **{key: amounts})
