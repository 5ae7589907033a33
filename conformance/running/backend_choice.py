"""Which backends a run uses."""

from collections.abc import Sequence

from conformance.config.backend import Backend
from conformance.config.configuration import DEFAULT_BACKENDS, Config
from conformance.errors import InputError
from conformance.running.processes.environments import missing


def choose_backends(config: Config, names: Sequence[str]) -> tuple[list[Backend], dict[str, str]]:
    """The backends to run, and for each default one that is left out, how to get it."""
    backends = [config.backend(name) for name in dict.fromkeys(names or DEFAULT_BACKENDS)]
    absent = {backend.name: advice for backend in backends if (advice := missing(backend))}
    if len(absent) == len(backends):
        lines = [f"{name} is {advice}" for name, advice in absent.items()]
        raise InputError("\n".join(lines if names else ["no framework is installed", *lines]))
    if names:
        # They fail when their turn comes, so that the others still run.
        return backends, {}
    return [backend for backend in backends if backend.name not in absent], absent
