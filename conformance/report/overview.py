"""What both pages show, worked out once."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from conformance.checks.registry import LABELLED
from conformance.config.known_issues import built_in_findings
from conformance.judging.verdicts import BAD
from conformance.report.baseline import Difference
from conformance.report.changes import Changes, Key, by_key
from conformance.report.groups import Group, Grouping, unexpected_checks
from conformance.report.history import WINDOW, History
from conformance.report.merge import Merged
from conformance.report.messages import printable
from conformance.report.reader import Entry
from conformance.report.separation import Separation, separation, traits
from conformance.spec.case import Case
from conformance.spec.features import heat_rows, labels_of
from conformance.spec.resolve import outline

# An address names a case by the start of its id, and names no more than so many.
_ID_CHARACTERS, _MOST_MEMBERS = 8, 2000


@dataclass(frozen=True)
class Bunch:
    """Cases of one backend whose same checks are flaky, or fixed."""

    checks: str
    entries: list[Entry]
    condition: Separation | None

    @property
    def backend(self) -> str:
        return self.entries[0].backend


@dataclass(frozen=True)
class Overview:
    merged: Merged
    changes: Changes | None
    # Under the strict rules: each result that the baseline disagrees with.
    differences: list[tuple[Entry, Difference]] | None = None
    history: History | None = None
    # By the `id` of each entry that `regressions` or `failures` has put into a group.
    group_of: dict[int, Group] = field(default_factory=dict)

    @cached_property
    def backends(self) -> list[str]:
        return list(dict.fromkeys([*self.merged.tally.backends, *self.merged.tally.outcomes]))

    @cached_property
    def backends_by_urgency(self) -> list[str]:
        """Those with regressions first, then those that did not start, then those that fail."""
        broken = [backend.name for backend in self.merged.tally.broken]
        regressed, failing = (
            [g.backend for g in found] for found in (self.regressions, self.failures)
        )
        return list(dict.fromkeys([*regressed, *broken, *failing, *self.backends]))

    @cached_property
    def flaky(self) -> list[Entry]:
        return [e for key, e in by_key(self.merged.entries).items() if self.flaky_checks(key)]

    def flipping(self, entries: Iterable[Entry]) -> str:
        """How often the flakiest of them has flipped."""
        most = max(n for entry in entries for n in self.flaky_checks(entry.key).values())
        nights = min(WINDOW, self.history.length if self.history else 0)
        return f"flipped {most} times in the last {nights} nights"

    @cached_property
    def flaky_bunches(self) -> list[Bunch]:
        return self._bunched((entry, self.flaky_checks(entry.key)) for entry in self.flaky)

    @cached_property
    def fixed_bunches(self) -> list[Bunch]:
        changes = self.changes
        return self._bunched((e, changes.mended[e.key]) for e in changes.fixed) if changes else []

    def _bunched(self, found: Iterable[tuple[Entry, Iterable[str]]]) -> list[Bunch]:
        """The largest first, each with the condition that tells it from the backend's others."""
        members: dict[tuple[str, str], list[Entry]] = defaultdict(list)
        for entry, checks in found:
            members[entry.backend, ", ".join(checks)].append(entry)
        bunches = []
        for (backend, checks), entries in members.items():
            others = {e.id for e in self.merged.entries if e.backend == backend}
            others -= {entry.id for entry in entries}
            own = [self._traits[entry.id] for entry in entries]
            bunches.append(
                Bunch(checks, entries, separation(own, [self._traits[i] for i in others]))
            )
        return sorted(bunches, key=lambda bunch: -len(bunch.entries))

    def members(self, cases: Group | Bunch) -> str:
        """The part of an address by which another night's page finds the same cases."""
        if isinstance(cases, Group):
            entries = [e for e in self.merged.entries if self.group_of.get(id(e)) is cases]
        else:
            entries = cases.entries
        ids = sorted({entry.id[:_ID_CHARACTERS] for entry in entries})
        return f"{cases.backend}:{'.'.join(ids)}" if len(ids) <= _MOST_MEMBERS else ""

    def description(self, issue: str) -> str:
        """That of one of our findings, by its text."""
        return next((f.description for f in built_in_findings() if f.text == issue), "")

    def flaky_checks(self, key: Key) -> dict[str, int]:
        return self.history.flaky.get(key, {}) if self.history else {}

    def steady_failures(self, entry: Entry) -> list[str]:
        """Its unexpected checks that are not flaky."""
        flaky = self.flaky_checks(entry.key)
        return [name for name in unexpected_checks(entry.record) if name not in flaky]

    def since(self, group: Group) -> str:
        key = group.example.id, group.backend
        return self.history.since.get(key, "") if self.history else ""

    @cached_property
    def _outlines(self) -> dict[str, Case]:
        one_of_each = {entry.id: entry for entry in self.merged.entries}
        return {id_: outline(entry.record.case) for id_, entry in one_of_each.items()}

    @cached_property
    def features(self) -> dict[str, list[str]]:
        """By case id, its rows of the heat map."""
        labels = {id_: labels_of(case) for id_, case in self._outlines.items()}
        return {id_: list(filter(rows.get, rows)) for id_, rows in labels.items()}

    @cached_property
    def heat(self) -> dict[str, dict[str, Counter[str]]]:
        """For each feature that occurs and each backend: pass, known, unsupported and bad."""
        cells: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for entry in self.merged.entries:
            for feature in self.features[entry.id]:
                state = state_of(entry, feature)
                cells[feature][entry.backend]["bad" if state in BAD else state] += 1
        return {feature: cells[feature] for feature in heat_rows() if feature in cells}

    @cached_property
    def regressions(self) -> list[Group]:
        return self._grouped(self.changes.regressions if self.changes else [])

    @cached_property
    def failures(self) -> list[Group]:
        """Unexpected results, other than those that are listed as regressions or as flaky."""
        listed = {e.key for e, _ in (self.changes.regressions if self.changes else [])}
        failing = (e for e in self.merged.entries if e.outcome in BAD and e.key not in listed)
        return self._grouped((e, names) for e in failing if (names := self.steady_failures(e)))

    def _grouped(self, failures: Iterable[tuple[Entry, list[str]]]) -> list[Group]:
        grouping = Grouping()
        kinds = {id(e): grouping.add_failure(e.record, checks) for e, checks in failures}
        backends = {alike.example.backend for alike in kinds.values()}
        for entry in self.merged.entries:
            if entry.backend in backends:
                passed = [name for name, verdict in entry.checks if verdict == "pass"]
                grouping.add_passes(entry.backend, passed, self._traits[entry.id])
        groups = grouping.groups()
        owners = {alike: group for group in groups for alike in group.members}
        self.group_of.update((entry, owners[alike]) for entry, alike in kinds.items())
        return groups

    def labels(self, id_: str) -> list[str]:
        """All the words for a case that a group's condition may use."""
        return [label for label, holds in labels_of(self._outlines[id_], True).items() if holds]

    @cached_property
    def _traits(self) -> dict[str, int]:
        return {id_: traits(case) for id_, case in self._outlines.items()}

    @cached_property
    def known(self) -> dict[str, Counter[str]]:
        """For each known issue that showed, its results on each backend."""
        known: dict[str, Counter[str]] = defaultdict(Counter)
        for entry in self.merged.entries:
            for issue, shown in entry.record.covered_by.items() if entry.outcome == "known" else ():
                known[issue][entry.backend] += shown
        return {issue: +counts for issue, counts in known.items() if +counts}

    @cached_property
    def addresses(self) -> dict[Group | str, str]:
        """For each group and each known issue, its name in the page's address."""
        words: dict[Group | str, str] = {g: g.identity for g in self.regressions + self.failures}
        words |= {issue: self.upstream(issue)[0] for issue in self.known}
        found, taken = {}, Counter[str]()
        for thing, text in words.items():
            name = "-".join(re.findall(r"\w+|≤|>", text.lower()))[:200]
            taken[name] += 1
            found[thing] = name if taken[name] == 1 else f"{name}.{taken[name]}"
        return found

    def upstream(self, issue: str) -> tuple[str, str]:
        """A known issue's title, and the web address of its report if it has one."""
        address = self._links.get(issue, "")
        is_web = address.startswith(("http://", "https://"))
        return (issue.removesuffix(f" ({address})"), address) if is_web else (issue, "")

    @cached_property
    def _links(self) -> dict[str, str]:
        known = (entry.record for entry in self.merged.entries if entry.outcome == "known")
        return {issue: address for record in known for issue, address in record.links.items()}

    @property
    def warnings(self) -> list[str]:
        return [*self.merged.tally.unchecked.values(), *self.merged.warnings]

    @property
    def edits(self) -> list[str]:
        return [line for _, difference in self.differences or [] for line in difference.lines()]

    @property
    def machines(self) -> list[str]:
        runs = [run.record for run in self.merged.runs if run.record.cpu]
        return list(
            dict.fromkeys(f"{run.cpu} ({' '.join(run.cpu_flags)}), {run.os}" for run in runs)
        )

    @property
    def complete(self) -> bool:
        """As a baseline, a night with gaps would hide the regressions that fall into them."""
        return self.status != 2 and not self.merged.tally.unchecked

    @property
    def status(self) -> int:
        if self.merged.problems or not self.merged.entries:
            return 2
        if self.merged.tally.unchecked:
            return 1
        if self.differences is not None:
            return int(bool(self.differences))
        return int(bool(self.changes.regressions if self.changes else self.merged.tally.unexpected))

    @property
    def headline(self) -> str:
        parts = []
        if self.changes:
            parts.append(counted(len(self.changes.regressions), "regression"))
            parts.append(counted(len(self.changes.new_failures), "new failing case"))
        if self.differences is not None:
            parts.append(f"{counted(len(self.differences), 'difference')} from the baseline")
        text = ", ".join(parts) or counted(self.merged.tally.unexpected, "unexpected failure")
        if self.flaky:
            text += f", {counted(len(self.flaky), 'flaky case')}"
        if self.status == 2:
            text += ", but the results are incomplete"
        elif unchecked := self.merged.tally.unchecked:
            text += f", but {counted(len(unchecked), 'backend')} went unchecked"
        return text.capitalize()


def state_of(entry: Entry, feature: str) -> str:
    """Under a check's feature it is that check's own: an adapter that lacks it has not passed."""
    if feature not in LABELLED:
        return entry.outcome
    state = dict(entry.checks).get(LABELLED[feature], "unsupported")
    return "known" if state in BAD and entry.outcome == "known" else state


def counted(number: int, noun: str) -> str:
    return f"{f'{number:,}' if number else 'no'} {noun}{'s' * (number != 1)}"


def group_lines(group: Group) -> list[str]:
    """A group as the terminal shows it."""
    cases = f"{counted(group.count, 'case')}, such as {group.example.name}"
    lines = [f"  {group.backend}: {group.what} in {cases}", f"      {printable(group.cause)[:200]}"]
    return [*lines, f"      {group.condition}"] if group.condition else lines
