"""What changed since a baseline."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from conformance.judging.verdicts import BAD, WORST_FIRST
from conformance.report.baseline import difference, lines_of
from conformance.report.merge import Merged, worse
from conformance.report.reader import Entry

# A case's id, and a backend.
Key = tuple[str, str]
Versions = Mapping[str, str]


@dataclass
class Before:
    """What a comparison needs of earlier results."""

    date: str
    # Each check's verdict.
    checks: dict[Key, Mapping[str, str]]
    # The names of the cases that should be there again.
    names: dict[Key, str]
    versions: dict[str, Versions]

    @classmethod
    def of(cls, merged: Merged) -> "Before":
        entries = by_key(merged.entries)
        return cls(
            merged.date,
            {key: dict(entry.checks) for key, entry in entries.items()},
            {key: entry.name for key, entry in entries.items()},
            {name: b.versions for name, b in merged.tally.backends.items() if not b.error},
        )


@dataclass
class Changes:
    baseline_date: str
    # Each result that regressed, with the checks that have got worse.
    regressions: list[tuple[Entry, list[str]]] = field(default_factory=list)
    fixed: list[Entry] = field(default_factory=list)
    # For each of those, the checks that now pass.
    mended: dict[Key, list[str]] = field(default_factory=dict)
    new: list[Entry] = field(default_factory=list)
    # Each as a backend and a case's name.
    missing: list[tuple[str, str]] = field(default_factory=list)
    # For each backend, as "keras 3.16.0 → 3.1.1".
    versions: dict[str, list[str]] = field(default_factory=dict)

    @property
    def new_failures(self) -> list[Entry]:
        return [entry for entry in self.new if entry.outcome in BAD]


def compare(before: Before, current: Merged, flaky: Mapping[Key, Collection[str]]) -> Changes:
    """A flaky check neither regresses nor is fixed."""
    now, changes = by_key(current.entries), Changes(before.date)
    for key, entry in now.items():
        old, new = before.checks.get(key), dict(entry.checks)
        if old is None:
            changes.new.append(entry)
        elif new != old:
            record = entry.record
            edit = difference({line.check: line for line in lines_of(record, old)}, record)
            added, removed = ({line.check for line in lines} for lines in (edit.add, edit.remove))
            steady = [name for name in {**old, **new} if name not in flaky.get(key, ())]
            if lost := [n for n in steady if n in added and _is_worse(old.get(n), new.get(n))]:
                changes.regressions.append((entry, lost))
            elif mended := [
                n for n in steady if n in removed & old.keys() and new.get(n) == "pass"
            ]:
                changes.fixed.append(entry)
                changes.mended[key] = mended
    changes.missing = [(key[1], name) for key, name in before.names.items() if key not in now]
    for name, backend in current.tally.backends.items():
        if changed := changed_versions(before.versions.get(name, {}), backend.versions):
            changes.versions[name] = changed
    return changes


def _is_worse(old: str | None, new: str | None) -> bool:
    """None stands for a check that had no verdict."""
    if old == "pass":
        return new != "pass"
    order: list[str | None] = [*WORST_FIRST, None]
    return new in BAD and order.index(new) < order.index(old)


def changed_versions(old: Versions, new: Versions) -> list[str]:
    return [f"{name} {old[name]} → {now}" for name, now in new.items() if old.get(name, now) != now]


def by_key(entries: list[Entry]) -> dict[Key, Entry]:
    """Two names for one computation are one case here."""
    found: dict[Key, Entry] = {}
    for entry in entries:
        found[entry.key] = worse(found.get(entry.key, entry), entry)
    return found
