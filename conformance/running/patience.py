"""How long to wait for a backend to start. One that compiles on import may need minutes."""

import contextlib
import time
from pathlib import Path

from conformance.running.notices import notice

_LONGEST = 300
_SHORTEST = 15
_NOTICE_AFTER = 10
# Clock ticks that mean work, and not just a thread that wakes to poll.
_BUSY_TICKS = 20


class Patience:
    """It lasts while the start uses the processor, and for the timeout once it does not."""

    def __init__(self, backend: str, session: int, timeout: float) -> None:
        self._backend = backend
        self._session = session
        self._idle_limit = max(timeout, _SHORTEST)
        self._limit = max(timeout, _LONGEST)
        self._start = self._last_busy = self._last_look = time.monotonic()
        self._ticks = 0
        self._told = False

    def complaint(self) -> str | None:
        """Why to give up, once it is time to."""
        now = time.monotonic()
        if now > self._start + _NOTICE_AFTER and not self._told:
            self._told = True
            notice(f"still waiting for {self._backend} to start, after {_NOTICE_AFTER} s")
        if now > self._last_look + 1:
            self._last_look, ticks = now, _ticks(self._session)
            if ticks is None or abs(ticks - self._ticks) > _BUSY_TICKS:
                self._last_busy, self._ticks = now, ticks or 0
        if now > self._last_busy + self._idle_limit:
            return f"it hangs while starting: idle for {self._idle_limit:g} s (see --timeout)"
        if now > self._start + self._limit:
            return f"it has not started within {self._limit:g} s (see --timeout)"
        return None


def _ticks(session: int) -> int | None:
    """The processor time of a process and of all that it has started. Only Linux tells."""
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields = path.read_bytes().rpartition(b")")[2].split()
            if session in (int(fields[2]), int(fields[3])):
                found.append(sum(map(int, fields[11:15])))
    return sum(found) if found else None
