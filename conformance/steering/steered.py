"""From the cases of a run to the steered ones that come on top, and what all of them reach."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from conformance.generation.cost import BUDGET
from conformance.judging.records import Branches
from conformance.running.runner import Runner
from conformance.spec.case import OPT_IN, STEERED, Case, Origin
from conformance.steering.probes import Probe, Prober, work
from conformance.steering.search import Search


class _Allowance(NamedTuple):
    # In probes of a small case: for the whole search, and in a row with nothing new.
    probes: int
    patience: int
    # How many cases should run each branch, and how many may be added for the second and third.
    cases_each: int
    further_cases: int


_DEFAULT, _QUICK = _Allowance(4000, 700, 3, 60), _Allowance(700, 200, 1, 0)
# If the code has shown no branch after so many cases, it has none.
_FIRST_LOOK = 12
_MOST_TROUBLES = 12
# A case that is varied gets so many tries at a change.
_CHANGES = 10


def steer(
    runner: Runner,
    cases: Sequence[Case],
    quick: bool = False,
    announce: Callable[[Case], None] = lambda case: None,
) -> list[Case]:
    """`cases` are those that will run in any event. `announce` is told of each case that is
    probed. What all the cases reach goes into the runner's record. Raises InputError."""
    if not runner.is_steerable:
        runner.record.untraced = runner.executor().info.untraced if runner.backend.cover else ""
        return []
    search = Search(Prober(runner, runner.backend.cover, announce))
    chosen, allowance = _Chosen(search), _QUICK if quick else _DEFAULT
    ordinary = sorted(cases, key=lambda case: case.may_be_refused or case.origin.is_bundled)
    for number, case in enumerate(filter(runner.may_be_probed, ordinary)):
        if number >= _FIRST_LOOK and not (search.prober.branches or search.open_goals()):
            break
        chosen.count(case)
    known = set(search.troubles)
    search.run(allowance.probes, allowance.patience)
    for place in [place for place in search.troubles if place not in known][:_MOST_TROUBLES]:
        chosen.add(search.troubles[place].case)
    chosen.cover(allowance)
    # What the probes have left behind must not reach the cases.
    runner.discard_executor()
    runner.record.branches = _branches(search.prober, chosen.runs)
    return list(map(as_steered, chosen.cases.values()))


def as_steered(case: Case) -> Case:
    origin = Origin(
        STEERED, STEERED, 1, "A case for a branch of the kernel's code.", tags=(OPT_IN,)
    )
    return replace(case, origin=origin, combination=case.id[:10])


class _Chosen:
    def __init__(self, search: Search) -> None:
        self._search = search
        self.cases: dict[str, Case] = {}
        # For each branch or line, how many cases run it. One that lacks a gradient counts less.
        self.runs: Counter[str] = Counter()
        self._ids: set[str] = set()

    def count(self, case: Case) -> None:
        search, gradients = self._search, self._search.prober.runner.offer.gradients
        probes = [search.probe(case, call) for call in search.prober.calls(case)]
        is_whole = {"input", "kernel"}.intersection(gradients) <= set(case.conv.wrt)
        share = 0 if case.may_be_refused else 1 if is_whole else 1 / 3
        self.runs.update(dict.fromkeys(frozenset().union(*(one.ran for one in probes)), share))
        self._ids.add(case.id)

    def add(self, case: Case) -> None:
        if case.id not in self._ids:
            self.cases[case.id] = case
            self.count(case)

    def cover(self, allowance: _Allowance) -> None:
        """A case for each branch that has none, and then further ones, for the rarest first."""
        search = self._search
        names = sorted(search.witnesses, key=lambda name: (search.hits[name], name))
        names = [name for name in names if not search.prober.is_in_loop(name)]
        for name in names:
            if not self.runs[name]:
                self.add(self._whole(search.witnesses[name], name).case)
        most = len(self.cases) + allowance.further_cases
        for count, name in itertools.product(range(2, allowance.cases_each + 1), names):
            witness = search.witnesses[name]
            is_worth = witness.work * count < (20 if name in search.prober.branches else 6) * BUDGET
            if self.runs[name] < count and len(self.cases) < most and is_worth:
                self.add(self._varied(self._whole(witness, name), name).case)

    def _whole(self, probe: Probe, name: str) -> Probe:
        """With every gradient, if the branch runs then too."""
        case = probe.case
        wrt = [
            role for role in case.conv.operands if role != "norm" and (role != "bias" or case.bias)
        ]
        whole = self._search.allowed(case, {"wrt": wrt})
        if not whole or whole.id == case.id:
            return probe
        tried = self._search.probe(whole, probe.call)
        return tried if name in tried.ran else probe

    def _varied(self, probe: Probe, name: str) -> Probe:
        """With other sizes, where the branch leaves them free."""
        most = max(2 * BUDGET, 1.5 * probe.work)
        mutated = (self._search.mutated(probe.case) for _ in range(3 * _CHANGES))
        cheap = (
            case for case in mutated if case and case.id != probe.case.id and work(case) <= most
        )
        for case in itertools.islice(cheap, _CHANGES):
            if name in (tried := self._search.probe(case, probe.call)).ran:
                probe = tried
        return probe


def _branches(prober: Prober, ran: Iterable[str]) -> Branches:
    ran = set(ran)
    files: dict[str, list[tuple[int, bool]]] = defaultdict(list)
    for name, (file, line) in prober.lines.items():
        files[file].append((line, name in ran))
    missed = []
    for file, lines in sorted(files.items()):
        for has_run, part in itertools.groupby(sorted(lines), key=lambda line: line[1]):
            numbers = [number for number, _ in part]
            span = dict.fromkeys(map(str, [numbers[0], numbers[-1]]))
            missed += [] if has_run else [f"{shown_path(file)}:{'-'.join(span)}"]
    return Branches(
        ran=len(prober.branches & ran), total=len(prober.branches), lines_not_run=missed
    )


def shown_path(file: str) -> str:
    """With no folder of this machine: from here, from where it is installed, or by its name."""
    path = Path(file).resolve()
    if "site-packages" in path.parts:
        return "/".join(path.parts[path.parts.index("site-packages") + 1 :])
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
