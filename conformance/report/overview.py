"""What both pages show, worked out once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from conformance.judging.message import printable
from conformance.judging.verdicts import BAD
from conformance.report.baseline import Difference
from conformance.report.changes import Changes
from conformance.report.features import CHECK_FEATURES, FEATURES, features_of
from conformance.report.groups import Group, Grouping, unexpected_checks
from conformance.report.merge import Merged
from conformance.report.reader import Entry
from conformance.report.separation import traits


@dataclass(frozen=True)
class Overview:
    merged: Merged
    changes: Changes | None
    # Under the strict rules: each result that the baseline disagrees with.
    differences: list[tuple[Entry, Difference]] | None = None
    # By the `id` of each entry that `regressions` or `failures` has put into a group.
    group_of: dict[int, Group] = field(default_factory=dict)

    @cached_property
    def backends(self) -> list[str]:
        return list(dict.fromkeys([*self.merged.tally.backends, *self.merged.tally.outcomes]))

    @cached_property
    def cases(self) -> dict[str, Entry]:
        """One result of each case, by id."""
        cases: dict[str, Entry] = {}
        for entry in self.merged.entries:
            cases.setdefault(entry.id, entry)
        return cases

    @cached_property
    def features(self) -> dict[str, list[str]]:
        return {id_: features_of(entry.record.case) for id_, entry in self.cases.items()}

    @cached_property
    def heat(self) -> dict[str, dict[str, Counter[str]]]:
        """For each feature that occurs and each backend: pass, known, unsupported and bad."""
        cells: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for entry in self.merged.entries:
            for feature in self.features[entry.id]:
                state = entry.outcome
                if feature in CHECK_FEATURES:
                    # That check's own verdict: an adapter that lacks it has not passed it.
                    state = dict(entry.checks).get(CHECK_FEATURES[feature], "unsupported")
                    state = "known" if state in BAD and entry.outcome == "known" else state
                cells[feature][entry.backend]["bad" if state in BAD else state] += 1
        return {feature: cells[feature] for feature in FEATURES if feature in cells}

    @cached_property
    def regressions(self) -> list[Group]:
        return self._grouped(self.changes.regressions if self.changes else [])

    @cached_property
    def failures(self) -> list[Group]:
        """Unexpected results, other than those that are already listed as regressions."""
        listed = {(e.id, e.backend) for e, _ in (self.changes.regressions if self.changes else [])}
        return self._grouped(
            (entry, unexpected_checks(entry.record))
            for entry in self.merged.entries
            if entry.outcome in BAD and (entry.id, entry.backend) not in listed
        )

    def _grouped(self, failures: Iterable[tuple[Entry, list[str]]]) -> list[Group]:
        grouping = Grouping()
        for entry, checks in failures:
            self.group_of[id(entry)] = grouping.add_failure(entry.record, checks)
        backends = {group.backend for group in grouping.groups}
        for entry in self.merged.entries:
            if entry.backend in backends:
                passed = [name for name, verdict in entry.checks if verdict == "pass"]
                grouping.add_passes(entry.backend, passed, self._traits[entry.id])
        return grouping.groups

    @cached_property
    def _traits(self) -> dict[str, int]:
        return {id_: traits(entry.record.case) for id_, entry in self.cases.items()}

    @cached_property
    def known(self) -> dict[str, Counter[str]]:
        """For each known issue that showed, its results on each backend."""
        known: dict[str, Counter[str]] = defaultdict(Counter)
        for entry in self.merged.entries:
            for issue, shown in entry.record.covered_by.items() if entry.outcome == "known" else ():
                known[issue][entry.backend] += shown
        return {issue: +counts for issue, counts in known.items() if +counts}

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
        if self.status == 2:
            text += ", but the results are incomplete"
        elif unchecked := self.merged.tally.unchecked:
            text += f", but {counted(len(unchecked), 'backend')} went unchecked"
        return text.capitalize()


def counted(number: int, noun: str) -> str:
    return f"{f'{number:,}' if number else 'no'} {noun}{'s' * (number != 1)}"


def group_lines(group: Group) -> list[str]:
    """A group as the terminal shows it."""
    cases = f"{counted(group.count, 'case')}, such as {group.example.name}"
    lines = [f"  {group.backend}: {group.what} in {cases}", f"      {printable(group.cause)[:200]}"]
    return [*lines, f"      {group.condition}"] if group.condition else lines
