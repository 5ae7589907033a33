"""Writes results.jsonl a line at a time, so that an interrupted run keeps what it has."""

import contextlib
import uuid
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from conformance import __version__
from conformance.errors import InputError
from conformance.judging.records import Record, RunRecord
from conformance.running.machine import this_machine

RESULTS = "results.jsonl"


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


class ResultsWriter:
    def __init__(self, folder: Path, shard: str | None, backends: list[str]) -> None:
        self.path = folder / RESULTS
        self._lock = claim(folder)
        try:
            self._file = self.path.open("w", encoding="utf-8", newline="\n", buffering=1)
        except OSError as error:
            self._lock.release()
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        machine = this_machine()
        self.write(
            RunRecord(
                id=uuid.uuid4().hex[:12],
                time=datetime.now(UTC).isoformat(timespec="seconds"),
                shard=shard,
                version=__version__,
                os=machine.os,
                cpu=machine.cpu,
                cpu_flags=list(machine.vector_extensions),
                backends=backends,
            )
        )

    def write(self, record: Record) -> None:
        try:
            self._file.write(record.json_line())
        except OSError as error:
            self.close()
            text = f"cannot write {self.path}: {error.strerror}. The results so far are kept"
            raise InputError(text) from None

    def close(self) -> None:
        # Closing retries a write that has already been reported as failed.
        with contextlib.suppress(OSError):
            self._file.close()
        self._lock.release()
