"""Which backends can run here. The only way to know is to start each."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from conformance.config.backend import Backend
from conformance.running.processes.environments import CannotStart, built, missing
from conformance.running.runner import Runner, Settings

_AT_ONCE = 3


def availability(backends: Iterable[Backend]) -> Iterator[tuple[str, str]]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        yield from pool.map(lambda backend: (backend.name, _state(backend)), backends)


def _state(backend: Backend) -> str:
    if built(backend):
        return f"built on first use, from {' '.join(backend.requires or backend.packages)}"
    if advice := missing(backend):
        return advice
    try:
        with Runner(backend, (), Settings()) as runner:
            return runner.record.packages + runner.record.label
    except CannotStart as error:
        return f"cannot start: {str(error).splitlines()[0]}"
