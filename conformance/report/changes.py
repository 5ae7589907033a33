"""What changed since a baseline."""

from dataclasses import dataclass, field

from conformance.judging.verdicts import BAD
from conformance.report.merge import Merged, worse
from conformance.report.reader import Entry


@dataclass
class Changes:
    baseline_date: str
    # Each result that regressed, with the checks that passed in the baseline and no longer do.
    regressions: list[tuple[Entry, list[str]]] = field(default_factory=list)
    fixed: list[Entry] = field(default_factory=list)
    new: list[Entry] = field(default_factory=list)
    missing: list[Entry] = field(default_factory=list)
    # For each backend, as "keras 3.16.0 → 3.1.1".
    versions: dict[str, list[str]] = field(default_factory=dict)

    @property
    def new_failures(self) -> list[Entry]:
        return [entry for entry in self.new if entry.outcome in BAD]


def compare(baseline: Merged, current: Merged) -> Changes:
    before, now, changes = _by_id(baseline), _by_id(current), Changes(baseline.date)
    for key, entry in now.items():
        if key not in before:
            changes.new.append(entry)
        elif entry.checks != before[key].checks:
            passed, passes = _passing(before[key]), _passing(entry)
            if lost := [name for name in passed if name not in passes]:
                changes.regressions.append((entry, lost))
            elif set(passes) & set(dict(before[key].checks)) - set(passed):
                changes.fixed.append(entry)
    changes.missing = [entry for key, entry in before.items() if key not in now]
    for name, backend in current.tally.backends.items():
        old = baseline.tally.backends.get(name)
        if old and not (old.error or backend.error):
            changes.versions[name] = [
                f"{package} {old.versions[package]} → {version}"
                for package, version in backend.versions.items()
                if old.versions.get(package, version) != version
            ]
    changes.versions = {name: changed for name, changed in changes.versions.items() if changed}
    return changes


def _by_id(merged: Merged) -> dict[tuple[str, str], Entry]:
    """Two names for one computation are one case here."""
    entries: dict[tuple[str, str], Entry] = {}
    for entry in merged.entries:
        key = entry.id, entry.backend
        entries[key] = worse(entries.get(key, entry), entry)
    return entries


def _passing(entry: Entry) -> list[str]:
    return [name for name, verdict in entry.checks if verdict == "pass"]
