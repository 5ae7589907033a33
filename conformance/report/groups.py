"""Gathers results that look as if they have one cause."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.checks.causes import MAGNITUDE_KINDS, MEMORY_KINDS
from conformance.checks.shape import SHAPE
from conformance.judging.records import CheckRecord, ResultRecord
from conformance.judging.verdicts import BAD
from conformance.report.separation import Separation, separation, traits
from conformance.spec.resolve import outline

# Other kinds describe wrong values, and one fault gets several of those as the sizes change.
_OF_THE_CALL = {"dtype", "shape", "missing", "accepted", "changed", "scope", "history"}
_OF_THE_CALL |= {"precision", "saturated"}
_TELLING = (*MEMORY_KINDS, *MAGNITUDE_KINDS)


@dataclass
class Group:
    backend: str
    # The smallest case, and its check that speaks for the group.
    example: ResultRecord
    check: str
    # The traits of the cases in which that check passed on this backend.
    _passing: list[int]
    _failing: list[int] = field(default_factory=list)
    checks: dict[str, None] = field(default_factory=dict)
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def count(self) -> int:
        return len(self._failing)

    @property
    def record(self) -> CheckRecord | None:
        return self.example.checks.get(self.check)

    @property
    def verdict(self) -> str:
        return self.record.verdict if self.record else "not run"

    @property
    def what(self) -> str:
        return f"{', '.join(self.checks)} {self.verdict}"

    @property
    def cause(self) -> str:
        """The most common diagnosis or message."""
        return self.causes.most_common(1)[0][0]

    @cached_property
    def condition(self) -> Separation | None:
        return separation(self._failing, self._passing)


class Grouping:
    """Takes results one at a time, and keeps a number for each and one result for each group."""

    def __init__(self) -> None:
        self._groups: dict[tuple[object, ...], Group] = {}
        self._passing: dict[tuple[str, str], list[int]] = defaultdict(list)

    @property
    def groups(self) -> list[Group]:
        """The largest first."""
        return sorted(self._groups.values(), key=lambda group: -group.count)

    def add(self, result: ResultRecord) -> Group | None:
        """Any result. An unexpected one joins a group."""
        passed = [n for n, c in result.checks.items() if c.verdict == "pass" and not c.refused]
        self.add_passes(result.backend, passed, traits(outline(result.case)))
        return self.add_failure(result, unexpected_checks(result)) if result.unexpected else None

    def add_passes(self, backend: str, checks: Sequence[str], case_traits: int) -> None:
        for name in checks:
            self._passing[backend, name].append(case_traits)

    def add_failure(self, result: ResultRecord, names: Sequence[str]) -> Group:
        """`names` are the checks that are of interest."""
        # Whatever stops the forward pass is noted under `shape` too.
        name = min(names, key=lambda name: (name not in result.checks, name == SHAPE.name))
        check = result.checks.get(name)
        key = result.backend, result.known_issue, *result.resembles, *_cause(name, check)
        fresh = Group(result.backend, result, name, self._passing[result.backend, name])
        group = self._groups.setdefault(key, fresh)
        if size(result) < size(group.example):
            group.example, group.check = result, name
        group._failing.append(traits(outline(result.case)))
        group.checks |= dict.fromkeys(names)
        message = check.detail.partition("\n")[0] if check else result.reason
        group.causes[result.known_issue or (check and check.diagnosis) or message] += 1
        return group


def unexpected_checks(result: ResultRecord) -> list[str]:
    return [name for name, c in result.checks.items() if c.verdict in BAD and not c.known]


def _cause(name: str, check: CheckRecord | None) -> tuple[str, ...]:
    if check is None:
        return (name,)
    if check.verdict != "fail":
        # An error's words, apart from its numbers, do not vary with the case.
        return check.verdict, re.sub(r"[-\d\s,.x×]+", "", check.detail.partition("\n")[0])[:80]
    if check.kind in _OF_THE_CALL:
        return (check.kind,)
    return name, check.kind if check.kind in _TELLING else ""


def size(result: ResultRecord) -> tuple[bool, int]:
    """An empty batch is small, but it makes a poor example."""
    keys = result.case
    channels = keys["in_channels"] * keys["out_channels"] // max(keys["groups"], 1)
    work = keys["batch"] * channels * math.prod(keys["input"]) * math.prod(keys["kernel"])
    return not work, work * (1 + len(keys.get("after", [])))
