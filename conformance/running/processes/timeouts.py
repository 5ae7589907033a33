"""How long to wait for a backend to start. One that compiles on import may need minutes."""

import contextlib
import time

import psutil

from conformance.running.notices import notice

_LONGEST = 300
_SHORTEST = 15
_NOTICE_AFTER = 10
# Processor time that means work, and not just a thread that wakes to poll.
_BUSY_SECONDS = 0.2


class StartTimer:
    """Waits while the start uses the processor, and for the timeout once it does not."""

    def __init__(self, backend: str, pid: int, timeout: float) -> None:
        self._backend = backend
        self._pid = pid
        self._idle_limit = max(timeout, _SHORTEST)
        self._limit = max(timeout, _LONGEST)
        self._start = self._last_busy = self._last_look = time.monotonic()
        self._used = 0.0
        self._told = False

    def complaint(self) -> str | None:
        """Why to give up, once it is time to."""
        now = time.monotonic()
        if now > self._start + _NOTICE_AFTER and not self._told:
            self._told = True
            notice(f"still waiting for {self._backend} to start, after {_NOTICE_AFTER} s")
        if now > self._last_look + 1:
            self._last_look, used = now, _processor_seconds(self._pid)
            if abs(used - self._used) > _BUSY_SECONDS:
                self._last_busy, self._used = now, used
        if now > self._last_busy + self._idle_limit:
            return f"it hangs while starting: idle for {self._idle_limit:g} s (see --timeout)"
        if now > self._start + self._limit:
            return f"it has not started within {self._limit:g} s (see --timeout)"
        return None


def _processor_seconds(pid: int) -> float:
    """Those of a process and of all that it has started."""
    total = 0.0
    with contextlib.suppress(psutil.Error):
        for process in psutil.Process(pid), *psutil.Process(pid).children(recursive=True):
            total += sum(process.cpu_times()[:4])
    return total
