"""Steers a hunt on a library that names the implementation which it chooses for a case."""

from collections import Counter
from collections.abc import Iterable, Iterator

from conformance.running.runner import Runner
from conformance.spec.case import Case
from conformance.steering.probes import DESCRIBE, ImplementationProber
from conformance.steering.search import Search
from conformance.steering.steered import as_steered

# For each generated case, so many changed ones are probed. They start from the rarest names.
_PROBES = 12
# A changed case is run if one of its implementations has had fewer cases than this.
_CASES_EACH = 5


def hunted(runner: Runner, cases: Iterable[Case], seed: int) -> Iterator[Case]:
    """The cases, and between them any that gets an implementation which few have had."""
    if not runner.executor().info.names_implementations:
        yield from cases
        return
    search, runs = Search(ImplementationProber(runner, cover=False), seed), Counter[str]()
    for case in cases:
        runs.update(search.probe(case, DESCRIBE).ran)
        yield case
        rare = sorted(search.witnesses, key=lambda name: (search.hits[name], name))
        for _ in range(_PROBES if rare else 0):
            name = rare[min(search.rng.randrange(len(rare)) for _ in range(2))]
            child = search.mutated(search.witnesses[name].case)
            # Some implementations are two changes away from any that has been met.
            if child and search.rng.randrange(2):
                child = search.mutated(child)
            probe = child and search.probe(child, DESCRIBE)
            if probe and any(runs[name] < _CASES_EACH for name in probe.ran):
                runs.update(probe.ran)
                yield as_steered(probe.case)
