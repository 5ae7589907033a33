"""Gathers results that look as if they have one cause."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from conformance.checks.shape import SHAPE
from conformance.judging.records import CheckRecord, ResultRecord
from conformance.judging.symptoms import VALUES, Symptom
from conformance.judging.verdicts import BAD
from conformance.report.separation import Separation, separation, traits
from conformance.spec.resolve import outline

_UNSORTED = 2000
# These are faults of a whole call, whichever of its results shows them.
_OF_THE_CALL = {"dtype", "shape", "missing", "accepted", "changed", "scope", "history"}
_OF_THE_CALL |= {"precision", "saturated", "stale"}


@dataclass(eq=False)
class Alike:
    """Failures with one symptom in cases with the same traits. No condition tells them apart."""

    symptom: tuple[object, ...]
    traits: int
    # The smallest case, and its check that speaks for them.
    example: ResultRecord
    check: str
    checks: Counter[str] = field(default_factory=Counter)
    causes: Counter[str] = field(default_factory=Counter)


class Group:
    def __init__(self, members: list[Alike], passing: list[int]) -> None:
        """`passing` are the traits of the cases in which the check passed on this backend."""
        self.members, self._passing = members, passing
        smallest = min(members, key=lambda alike: size(alike.example))
        self.example, self.check = smallest.example, smallest.check
        self.backend = self.example.backend
        self.checks = sum((alike.checks for alike in members), Counter[str]())
        self.causes = sum((alike.causes for alike in members), Counter[str]())
        self.count = self.causes.total()
        self._failing = [alike.traits for alike in members for _ in alike.causes.elements()]

    def split(self) -> list["Group"]:
        """A condition that explains only some of the failures leaves the rest to another cause."""
        found = self.condition
        if not (found and found.is_a_cause and found.hits < self.count):
            return [self]
        explained = {t for bit, t in enumerate(self._failing) if found.explained >> bit & 1}
        inside = [alike for alike in self.members if alike.traits in explained]
        rest = [alike for alike in self.members if alike.traits not in explained]
        return [Group(inside, self._passing), *Group(rest, self._passing).split()]

    @property
    def record(self) -> CheckRecord | None:
        return self.example.checks.get(self.check)

    @property
    def verdict(self) -> str:
        return self.record.verdict if self.record else "not run"

    @property
    def what(self) -> str:
        """Where the checks do not all fail together, each has its own count."""
        together = set(self.checks.values()) == {self.count}
        names = (name if together else f"{name} ({n:,})" for name, n in self.checks.items())
        return f"{', '.join(names)} {self.verdict}"

    @property
    def identity(self) -> str:
        """What it is, in words that do not change with its size or with the other groups."""
        condition = str(self.condition or "").partition(":")[0]
        return " ".join([self.backend, *_cause(self.check, self.record), condition])

    @property
    def cause(self) -> str:
        """The most common diagnosis or message."""
        return self.causes.most_common(1)[0][0]

    @cached_property
    def condition(self) -> Separation | None:
        return separation(self._failing, self._passing)


class Grouping:
    """Takes results one at a time. It keeps a number for each pass, and few of the failures."""

    def __init__(self) -> None:
        # By symptom and traits.
        self._failures: dict[tuple[object, ...], dict[int, Alike]] = defaultdict(dict)
        self._passing: dict[tuple[str, str], list[int]] = defaultdict(list)
        # The latest passes. Their traits are worked out only if something fails, or to save room.
        self._unsorted: list[tuple[str, list[str], dict[str, Any]]] = []

    def groups(self) -> list[Group]:
        """The largest first."""
        found: list[Group] = []
        if self._failures:
            self._sort()
        for members in _without_accidents([list(one.values()) for one in self._failures.values()]):
            passing = self._passing[members[0].example.backend, members[0].check]
            found += Group(members, passing).split()
        return sorted(found, key=lambda group: -group.count)

    def add(self, result: ResultRecord) -> Alike | None:
        """Any result. An unexpected one joins a group."""
        passed = [n for n, c in result.checks.items() if c.verdict == "pass" and not c.refused]
        self._unsorted.append((result.backend, passed, result.case))
        if len(self._unsorted) > _UNSORTED:
            self._sort()
        return self.add_failure(result, unexpected_checks(result)) if result.unexpected else None

    def _sort(self) -> None:
        for backend, checks, keys in self._unsorted:
            self.add_passes(backend, checks, traits(outline(keys)))
        self._unsorted.clear()

    def add_passes(self, backend: str, checks: Sequence[str], case_traits: int) -> None:
        for name in checks:
            self._passing[backend, name].append(case_traits)

    def add_failure(self, result: ResultRecord, names: Sequence[str]) -> Alike:
        """`names` are the checks that are of interest."""
        # Whatever stops the forward pass is noted under `shape` too.
        name = min(names, key=lambda name: (name not in result.checks, name == SHAPE.name))
        check = result.checks.get(name)
        key = result.backend, result.known_issue, *result.resembles, *_cause(name, check)
        fresh = Alike(key, traits(outline(result.case)), result, name)
        alike = self._failures[key].setdefault(fresh.traits, fresh)
        if size(result) < size(alike.example):
            alike.example, alike.check = result, name
        # A check that never ran, as after a crash of the forward call, has not failed.
        alike.checks.update([n for n in names if n in result.checks] or names)
        message = check.detail.partition("\n")[0] if check else result.reason
        alike.causes[result.known_issue or (check and check.diagnosis) or message] += 1
        return alike


def _without_accidents(symptoms: list[list[Alike]]) -> list[list[Alike]]:
    """On an input of one position, many mistakes give the same values. A diagnosis that only such
    cases have is taken for chance, if the check has other wrong values with no diagnosis."""
    undiagnosed = {one[0].symptom[:-1]: one for one in symptoms if one[0].symptom[-1] == ""}
    kept = []
    for members in symptoms:
        host = undiagnosed.get(members[0].symptom[:-1], members)
        if host is not members and all(max(one.example.case["input"]) == 1 for one in members):
            host += members
        else:
            kept.append(members)
    return kept


def unexpected_checks(result: ResultRecord) -> list[str]:
    return [name for name, c in result.checks.items() if c.verdict in BAD and not c.known]


def _cause(name: str, check: CheckRecord | None) -> tuple[str, ...]:
    if check is None:
        return (name,)
    symptom = Symptom.of(name, check)
    if check.verdict != "fail":
        return check.verdict, symptom.cause
    if symptom.cause in _OF_THE_CALL:
        return (symptom.cause,)
    return name, "" if symptom.cause == VALUES else symptom.cause


def size(result: ResultRecord) -> tuple[bool, int]:
    """An empty batch is small, but it makes a poor example. So does a case with many extras."""
    keys = result.case
    channels = keys["in_channels"] * keys["out_channels"] // max(keys["groups"], 1)
    work = keys["batch"] * channels * math.prod(keys["input"]) * math.prod(keys["kernel"])
    views = set(keys.get("memory", {}).values()) - {"contiguous"}
    extras = len(views) + bool(keys.get("after")) + bool(keys.get("magnitude"))
    extras += max(*keys["stride"], *keys["dilation"]) > 16
    return not work, work * 8**extras
