"""Says now and then how far a long run has come."""

import time

_SECONDS = 30


class Progress:
    def __init__(self) -> None:
        self._start = self._last = time.monotonic()
        self._done = self._failed = 0

    def step(self, failed: bool, total: int) -> str | None:
        """Count a case, and give a line if it is time for one."""
        self._done += 1
        self._failed += failed
        now = time.monotonic()
        if now < self._last + _SECONDS or self._done >= total:
            return None
        self._last = now
        minutes = (now - self._start) / 60
        return f"{self._done:,} of {total:,} cases in {minutes:.1f} min, {self._failed:,} failing"
