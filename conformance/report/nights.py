"""The stored nights of one kind of processor: one compressed JSON file in the history's folder."""

import gzip
import hashlib
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from conformance.errors import InputError
from conformance.judging.records import BackendName, BackendRecord, RunRecord
from conformance.report.outputs import replace_file

# Older nights keep only their versions and counts.
_DETAILED = 14
Verdicts = Mapping[str, str]


class BackendNight(BaseModel):
    versions: dict[str, str]
    counts: dict[str, int]
    # By case id, the verdict of each check.
    checks: dict[str, Verdicts] = {}
    # For each failing case, the numbers of its last good night (or -1) and of its first bad one.
    since: dict[str, tuple[int, int]] = {}


class Night(BaseModel):
    id: str
    time: str
    backends: dict[BackendName, BackendNight]


class Nights(BaseModel):
    nights: list[Night] = []
    # By case id.
    names: dict[str, str] = {}


class _File(BaseModel):
    """Each night's checks are numbers: for each case of `names`, a place in `states`, or -1."""

    format: Literal[1]
    nights: list[Night]
    names: dict[str, str]
    states: list[dict[str, str]]
    results: dict[int, dict[BackendName, list[int]]]


def file_for(folder: Path, run: RunRecord | BackendRecord) -> Path:
    """The vector extensions choose the kernels, and one model's name may come with several sets."""
    digest = hashlib.sha256(repr((run.os, run.cpu, sorted(run.cpu_flags))).encode()).hexdigest()
    words = re.findall(r"[a-z0-9]+", run.cpu.lower())[:6]
    return folder / f"{'-'.join([*words, digest[:8]])[-100:]}.json.gz"


def read_nights(path: Path) -> Nights:
    if not path.exists():
        return Nights()
    try:
        stored = _File.model_validate_json(gzip.decompress(path.read_bytes()))
        for number, backends in stored.results.items():
            for name, places in backends.items():
                found = zip(stored.names, places, strict=True)
                checks = {id_: stored.states[place] for id_, place in found if place >= 0}
                stored.nights[number].backends[name].checks = dict(checks)
    except (OSError, EOFError, zlib.error, ValueError, LookupError) as error:
        later = isinstance(error, ValidationError) and error.errors()[0]["loc"] == ("format",)
        cause = "needs a later conv-conformance" if later else "is damaged; restore or remove it"
        raise InputError(f"the history {path} {cause}") from None
    return Nights.model_construct(nights=stored.nights, names=stored.names)


def write_nights(path: Path, kept: Nights) -> None:
    recent = dict(list(enumerate(kept.nights))[-_DETAILED:])
    used = {id_ for night in recent.values() for b in night.backends.values() for id_ in b.checks}
    names = {id_: name for id_, name in kept.names.items() if id_ in used}
    states: dict[tuple[tuple[str, str], ...], int] = {}

    def place(checks: Verdicts | None) -> int:
        return -1 if checks is None else states.setdefault(tuple(checks.items()), len(states))

    results = {
        number: {n: [place(b.checks.get(id_)) for id_ in names] for n, b in night.backends.items()}
        for number, night in recent.items()
    }
    nights = [_without_checks(night, n in recent) for n, night in enumerate(kept.nights)]
    stored = _File(
        format=1, nights=nights, names=names, states=list(map(dict, states)), results=results
    )
    replace_file(path, [gzip.compress(stored.model_dump_json(exclude_defaults=True).encode(), 6)])


def _without_checks(night: Night, recent: bool) -> Night:
    backends = {
        name: BackendNight(versions=b.versions, counts=b.counts, since=b.since if recent else {})
        for name, b in night.backends.items()
    }
    return Night(id=night.id, time=night.time, backends=backends)
