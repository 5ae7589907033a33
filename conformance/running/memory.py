"""How much memory a large case needs, and how much the machine has left."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path

import psutil
from filelock import FileLock

from conformance.model.computation import Computation
from conformance.model.dtypes import DTYPES
from conformance.running.machine import cache_folder

# A case whose calls get this many timeouts runs alone, in a worker of its own.
HEAVY = 1.25
# Its worker is ended when it leaves the machine less than this.
RESERVE_BYTES = 512 << 20
_MARGIN = 1.25
# A case that needs less than this is taken to fit.
_LITTLE = 1 << 26
_GROUP = Path("/sys/fs/cgroup")
_GROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


def own_bytes(case: Computation) -> int:
    """The operands and results of the case's largest call."""
    roles = ["input", "kernel", "output", *case.conv.wrt]
    return sum(math.prod(case.shape(role)) for role in roles) * DTYPES[case.conv.dtype].itemsize


def unfolded_bytes(case: Computation) -> int:
    """What a kernel allocates that copies out every window."""
    return case.unfolded * DTYPES[case.conv.dtype].itemsize


def timeouts(case: Computation) -> float:
    """How many timeouts one of its calls may take."""
    return 1 + max(own_bytes(case), unfolded_bytes(case)) / 2**30 + case.multiplications / 2**32


def is_heavy(case: Computation) -> bool:
    return timeouts(case) >= HEAVY


@contextlib.contextmanager
def room_for(case: Computation) -> Iterator[str | None]:
    """Wait until no other process has a heavy case. Gives the reason if this one does not fit."""
    with contextlib.ExitStack() as stack:
        if is_heavy(case):
            cache_folder().mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(cache_folder() / "large.lock"))
        needed = _MARGIN * own_bytes(case) + RESERVE_BYTES * is_heavy(case)
        free = available_bytes() if needed > _LITTLE else math.inf
        short = f"it needs {gigabytes(needed)} of memory, and {gigabytes(free)} are free"
        yield short if needed > free else None


def available_bytes() -> float:
    """The least that the machine and a container's limit leave."""
    amounts = [psutil.virtual_memory().available]
    for limit, usage, name in _GROUP_FILES:
        with contextlib.suppress(OSError, ValueError):
            amounts.append(int((_GROUP / limit).read_text()) - _number(_GROUP / usage, name))
    return min(amounts)


def _number(path: Path, name: str) -> int:
    words = path.read_text().split()
    return int(words[words.index(name) + 1])


def gigabytes(amount: float) -> str:
    return f"{amount / 1e9:.1f} GB"
