"""What past nights say of tonight: its baseline, its flaky checks, and since when a case fails.

Each result is held against nights on its own kind of processor, as shards may land on several.
"""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from conformance.judging.records import BackendRecord
from conformance.judging.verdicts import BAD
from conformance.report.changes import Before, Key, by_key, changed_versions
from conformance.report.merge import Merged
from conformance.report.nights import (
    BackendNight,
    Night,
    Nights,
    file_for,
    read_nights,
    write_nights,
)
from conformance.report.reader import Entry

# A check is flaky if it has flipped this often in this many nights, tonight included.
FLIPS, WINDOW = 3, 10
_TREND = 60


class Point(NamedTuple):
    """One night of one backend."""

    date: str
    counts: Counter[str]

    @property
    def unexpected(self) -> int:
        return sum(self.counts[verdict] for verdict in BAD)


@dataclass
class _Kind:
    path: Path
    stored: Nights
    entries: list[Entry]
    # Whether tonight is stored already. Only the nights before it are then in `stored`.
    seen: bool = False


class History:
    def __init__(self, folder: Path, merged: Merged) -> None:
        self._merged = merged
        self._id = _identity(merged)
        self._time = max(run.record.time for run in merged.runs)
        self._kinds = list(self._read(folder))
        self._tonight = [self._night(kind) for kind in self._kinds]
        # How many nights there are, with this one.
        self.length = 1 + max((len(kind.stored.nights) for kind in self._kinds), default=0)
        # For each result, how often each of its flaky checks has flipped.
        self.flaky: dict[Key, dict[str, int]] = {}
        # For each failing result, a sentence.
        self.since: dict[Key, str] = {}
        for kind, night in zip(self._kinds, self._tonight, strict=True):
            for name in night.backends:
                self._follow([*kind.stored.nights, night], name)

    def _read(self, folder: Path) -> Iterator[_Kind]:
        entries: dict[Path, list[Entry]] = defaultdict(list)
        for run in self._merged.runs:
            emulated = {b.name: file_for(folder, b) for b in run.backends if b.emulated}
            native = file_for(folder, run.record)
            for entry in run.entries:
                entries[emulated.get(entry.backend, native)].append(entry)
        for path, found in entries.items():
            kind = _Kind(path, read_nights(path), list(by_key(found).values()))
            ids = [night.id for night in kind.stored.nights]
            if self._id in ids:
                kind.seen, kind.stored.nights = True, kind.stored.nights[: ids.index(self._id)]
            yield kind

    def _night(self, kind: _Kind) -> Night:
        backends: dict[str, BackendNight] = {}
        for entry in kind.entries:
            if entry.backend not in backends:
                about = self._merged.tally.backends.get(entry.backend)
                backends[entry.backend] = BackendNight(versions=_versions(about), counts={})
            backend = backends[entry.backend]
            backend.counts[entry.outcome] = backend.counts.get(entry.outcome, 0) + 1
            backend.checks[entry.id] = dict(entry.checks)
        return Night.model_construct(id=self._id, time=self._time, backends=backends)

    def _follow(self, nights: list[Night], name: str) -> None:
        ran = [
            (n, night.backends[name]) for n, night in enumerate(nights) if name in night.backends
        ]
        ran = [(n, backend) for n, backend in ran if backend.checks]
        tonight = ran[-1][1]
        for id_, checks in tonight.checks.items():
            own = [(n, backend) for n, backend in ran if id_ in backend.checks]
            if flips := _flips([backend for _, backend in own[-WINDOW:]], id_):
                self.flaky[id_, name] = flips
            if BAD.intersection(checks.values()):
                last, before = own[-2] if len(own) > 1 else (-1, tonight)
                tonight.since[id_] = before.since.get(id_, (last, len(nights) - 1))
                self.since[id_, name] = _since(nights, name, *tonight.since[id_])

    def before(self) -> Before | None:
        """Each result's latest verdicts, and the cases of the latest night. None on the first."""
        past = [(kind, night) for kind in self._kinds for night in kind.stored.nights]
        if not past:
            return None
        lasts = [kind.stored.nights[-1] for kind in self._kinds if kind.stored.nights]
        latest = max(lasts, key=lambda night: night.time)
        before, wanted = Before(latest.time[:10], {}, {}, {}), {}
        for kind in self._kinds:
            wanted[kind.path] = {entry.key for entry in kind.entries}
        for kind, night in past:
            for name, backend in night.backends.items():
                own = {(id_, name): checks for id_, checks in backend.checks.items()}
                if shared := own.keys() & wanted[kind.path]:
                    before.checks |= {key: own[key] for key in shared}
                    before.versions[name] = backend.versions
                if night.id == latest.id:
                    before.names |= {key: kind.stored.names[key[0]] for key in own}
        return before

    def trends(self) -> dict[str, list[Point]]:
        points: dict[str, dict[str, Point]] = defaultdict(dict)
        nights = [night for kind in self._kinds for night in kind.stored.nights]
        for night in [*sorted(nights, key=lambda night: night.time), *self._tonight]:
            for name, backend in night.backends.items():
                point = points[name].setdefault(night.id, Point(night.time[:10], Counter()))
                point.counts.update(backend.counts)
        return {name: list(found.values())[-_TREND:] for name, found in points.items()}

    def record(self) -> None:
        for kind, night in zip(self._kinds, self._tonight, strict=True):
            if night.backends and not kind.seen:
                names = kind.stored.names | {entry.id: entry.name for entry in kind.entries}
                nights = [*kind.stored.nights, night]
                write_nights(kind.path, Nights.model_construct(nights=nights, names=names))


def _identity(merged: Merged) -> str:
    """The same for the same results, so that reporting a night again does not count it twice."""
    digest = hashlib.sha256(
        repr(sorted((r.record.id, r.record.time) for r in merged.runs)).encode()
    )
    digest.update(repr(sorted((entry.key, entry.verdict) for entry in merged.entries)).encode())
    return digest.hexdigest()[:16]


def _versions(about: BackendRecord | None) -> dict[str, str]:
    if not about:
        return {}
    return about.versions | about.libraries | ({"driver": about.driver} if about.driver else {})


def _flips(nights: list[BackendNight], id_: str) -> dict[str, int]:
    """A flip that comes with a new version is the version's doing."""
    flips: Counter[str] = Counter()
    for one, next_one in itertools.pairwise(nights):
        old, new = one.checks[id_], next_one.checks[id_]
        if old != new and one.versions == next_one.versions:
            flips.update(n for n in {**old, **new} if old.get(n) != new.get(n))
    return {name: count for name, count in flips.items() if count >= FLIPS}


def _since(nights: list[Night], name: str, good: int, bad: int) -> str:
    versions = nights[bad].backends[name].versions
    packages = BackendRecord(name=name, versions=versions).packages
    text = f"failing since {nights[bad].time[:10]}" + (f", on {packages}" if packages else "")
    if good < 0:
        return f"{text}, its first night"
    changed = changed_versions(nights[good].backends[name].versions, versions)
    between = ", ".join(changed) or "with the same versions"
    return f"{text}; last good on {nights[good].time[:10]}, {between}"
