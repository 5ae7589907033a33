"""Writes results.jsonl a line at a time, so that an interrupted run keeps what it has."""

import contextlib
import re
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import TextIO

from filelock import FileLock, Timeout
from pydantic import ValidationError

from conformance import __version__
from conformance.errors import InputError
from conformance.judging.records import (
    BackendRecord,
    EndRecord,
    Record,
    ResultRecord,
    RunRecord,
    backend_name,
)
from conformance.report.outputs import require_replaceable
from conformance.running.machine import this_machine

RESULTS = "results.jsonl"
_RUN_LINE = re.compile(rb'\W*\{.*"type": ?"run"')


def claim(folder: Path) -> FileLock:
    """Create a folder for results and keep other runs out of it until the lock is released."""
    lock = FileLock(folder / ".lock", timeout=0, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another run is writing to {folder}; give this one its own folder"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to the report folder {folder}: {error.strerror}") from None
    return lock


def holds_results(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_RUN_LINE.match(file.readline()))


def require_results(path: Path) -> None:
    require_replaceable(path, "a results file", lambda start: bool(_RUN_LINE.match(start)))


class ResultsWriter:
    """Earlier results of other backends stay until there is a new one, as a name may be a typo."""

    def __init__(self, folder: Path, shard: str | None, backends: list[str]) -> None:
        self.path = folder / RESULTS
        self._lock = claim(folder)
        self._file: TextIO | None = None
        machine = this_machine()
        self._waiting: list[Record] = [
            RunRecord(
                id=uuid.uuid4().hex[:12],
                time=datetime.now(UTC).isoformat(timespec="seconds"),
                shard=shard,
                version=__version__,
                os=machine.os,
                cpu=machine.cpu,
                cpu_flags=list(machine.vector_extensions),
                backends=backends,
                merged=False,
            )
        ]
        try:
            require_results(self.path)
            if not self.path.exists() or set(map(backend_name, backends)) <= _backends_in(
                self.path
            ):
                self._flush()
        except InputError:
            self.close()
            raise

    @property
    def begun(self) -> bool:
        return self._file is not None

    def write(self, record: Record) -> None:
        self._waiting.append(record)
        failed = any(isinstance(r, BackendRecord) and r.error for r in self._waiting)
        finished = isinstance(record, EndRecord) and not failed
        if self.begun or isinstance(record, ResultRecord) or finished:
            self._flush()

    def _flush(self) -> None:
        try:
            if not self._file:
                self._file = self.path.open("w", encoding="utf-8", newline="\n", buffering=1)
            while self._waiting:
                self._file.write(self._waiting.pop(0).json_line())
        except OSError as error:
            self.close()
            text = f"cannot write {self.path}: {error.strerror}. The results so far are kept"
            raise InputError(text) from None

    def close(self) -> None:
        # Closing retries a write that has already been reported as failed.
        with contextlib.suppress(OSError):
            if self._file:
                self._file.close()
        self._lock.release()


def _backends_in(path: Path) -> set[str]:
    with contextlib.suppress(ValidationError), path.open("rb") as file:
        return set(RunRecord.model_validate_json(file.readline()).backends)
    return set()
