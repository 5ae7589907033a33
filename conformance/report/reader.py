"""Reads results.jsonl, also one that was cut off, and keeps little of each result that passed."""

import json
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from conformance.errors import InputError
from conformance.judging.records import (
    RECORD,
    BackendRecord,
    EndRecord,
    Record,
    ResultRecord,
    RunRecord,
)
from conformance.judging.verdicts import Verdict
from conformance.report.results_file import RESULTS
from conformance.report.tally import outcome
from conformance.spec.problems import Problem
from conformance.spec.resolve import outline


@dataclass(frozen=True, slots=True)
class Entry:
    """One result. The whole record is parsed again from its line when it is needed."""

    id: str
    backend: str
    file: str
    name: str
    verdict: Verdict
    outcome: str
    checks: tuple[tuple[str, Verdict], ...]
    line: bytes

    @property
    def key(self) -> tuple[str, str]:
        return self.id, self.backend

    @property
    def record(self) -> ResultRecord:
        return ResultRecord.model_validate_json(self.line)


@dataclass
class Run:
    path: Path
    record: RunRecord
    backends: list[BackendRecord] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    end: EndRecord | None = None

    @property
    def counts(self) -> Counter[str]:
        return Counter(entry.outcome for entry in self.entries)


def read_runs(path: Path) -> list[Run]:
    """The runs in a file, or in every results.jsonl under a folder."""
    if path.is_dir():
        return _read_folder(path)
    runs: list[Run] = []
    seen: set[str] = set()
    for number, line, record in _records(path):
        if isinstance(record, RunRecord):
            runs.append(Run(path, record))
        elif not runs:
            raise InputError(f"{path}:{number}: a results file starts with a line of type run")
        elif isinstance(record, BackendRecord):
            runs[-1].backends.append(record)
        elif isinstance(record, EndRecord):
            runs[-1].end = record
        else:
            if record.id not in seen:
                _check_case(record.case, f"{path}:{number}")
                seen.add(record.id)
            runs[-1].entries.append(_entry(record, line))
    return runs or [Run(path, RunRecord())]


def _read_folder(folder: Path) -> list[Run]:
    """A folder's own results hide those below it, unless they are a merge of those."""
    own_file = folder / RESULTS
    below = [file for file in sorted(folder.rglob(RESULTS)) if file != own_file]
    if not own_file.is_file() and not below:
        raise InputError(f"{folder}: there is no {RESULTS} in or under this folder")
    own = read_runs(own_file) if own_file.is_file() else []
    original = [run for run in own if not (below and _is_copy(run.record))]
    if own and len(original) == len(own):
        return own
    return original + [run for file in below for run in read_runs(file)]


def _is_copy(run: RunRecord) -> bool:
    """A stored merge may have no mark, but a shard above other results is one."""
    return bool(run.shard if run.merged is None else run.merged_from)


def passed_over(path: Path, read: Collection[Path]) -> Iterator[str]:
    """Warnings about results under a folder that were not read, though newer than its own."""
    if (own := path / RESULTS).is_file():
        for below in sorted(path.rglob(RESULTS)):
            if below not in read and below.stat().st_mtime > own.stat().st_mtime:
                yield f"{below} was not read, though it is newer than {own}; name it to merge it"


def _records(path: Path) -> Iterator[tuple[int, bytes, Record]]:
    try:
        with path.open("rb") as file:
            for number, raw in enumerate(file, start=1):
                if not (line := raw.removeprefix(b"\xef\xbb\xbf").strip()):
                    continue
                try:
                    yield number, line, RECORD.validate_json(line)
                except ValidationError as error:
                    first = error.errors()[0]
                    cut_off = first["type"] == "json_invalid" and not raw.endswith(b"\n")
                    if (
                        not (cut_off and line.startswith(b"{"))
                        and first["type"] != "union_tag_invalid"
                    ):
                        raise InputError(f"{path}:{number}: {_complaint(first)}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _complaint(error: Any) -> str:
    if error["loc"] == ("run", "format"):
        return f"results of format {json.dumps(error['input'])} need a later conv-conformance"
    return f"this is not a line of results: {'.'.join(map(str, error['loc']))} {error['msg']}"


def _check_case(case: dict[str, Any], where: str) -> None:
    """The pages rely on its keys being resolved."""
    try:
        resolved = outline(case).keys()
    except Problem as problem:
        raise InputError(f"{where}: case: {problem}") from None
    for key in resolved.keys() - {"data", "cotangent", "after"}:
        if case.get(key) != resolved[key]:
            raise InputError(f"{where}: case: {key} is not resolved; expected {resolved[key]}")


@cache
def _shared(checks: tuple[tuple[str, Verdict], ...]) -> tuple[tuple[str, Verdict], ...]:
    return checks


def _entry(record: ResultRecord, line: bytes) -> Entry:
    checks = _shared(tuple((name, check.verdict) for name, check in record.checks.items()))
    id_, backend, file, name = map(
        sys.intern, (record.id, record.backend, record.file, record.name)
    )
    return Entry(id_, backend, file, name, record.verdict, outcome(record), checks, line)
