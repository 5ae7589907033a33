"""A seeded search for faults that no known issue explains."""

import re
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from conformance.config.backend import Backend
from conformance.errors import InputError
from conformance.generation.selection import hunted_cases
from conformance.judging.intermittence import INTERMITTENT_RUNS
from conformance.judging.symptoms import Symptom
from conformance.judging.verdicts import FATAL
from conformance.report.messages import case_line
from conformance.report.outputs import require_writable
from conformance.report.overview import counted
from conformance.running.runner import Runner
from conformance.spec.case import Case
from conformance.spec.features import labels_of
from conformance.spec.resolve import resolve
from conformance.steering.hunting import hunted
from conformance.triage.bench import Bench, progress
from conformance.triage.folders import is_free
from conformance.triage.repro import shrink_and_write, write_folder
from conformance.triage.shrink import (
    Shrinker,
    provoke,
    symptoms,
    with_its_history,
)

_SECONDS_BETWEEN_NEWS = 15
_SHARE_FOR_SHRINKING = 0.2
_LEFT_OUT = "left out for a known issue"


@dataclass
class _Fault:
    folder: Path
    shrinker: Shrinker
    cases: int = 1

    def looks_like(self, others: list[Symptom]) -> bool:
        """`others` are the symptoms of another failure, the one that speaks for it first."""
        symptom = self.shrinker.symptom
        if FATAL & {symptom.verdict, others[0].verdict}:
            return any(map(symptom.may_be_overrun_like, others))
        # One exception shows in whichever check makes the call first.
        is_error = symptom.verdict == "error"
        return symptom == (replace(others[0], check=symptom.check) if is_error else others[0])

    def explains(self, case: Case) -> bool:
        """Whether a case that fails alike has every ingredient that the shrunk one still has."""
        return _ingredients(self.shrinker.best.case) <= _ingredients(case)


def hunt(
    bench: Bench, backend: Backend, seconds: float, seed: int, out: Path, known_issues: bool
) -> int:
    require_writable(out)
    start = news = time.monotonic()
    deadline, share = start + seconds, _SHARE_FOR_SHRINKING * seconds
    counts: Counter[str] = Counter()
    found: list[_Fault] = []
    implementations: set[str] = set()
    undecided, unsure = "", 0
    with bench.start(backend, known_issues) as runner:
        names_them = runner.executor().info.names_implementations
        for case in hunted(runner, hunted_cases(runner.offer, seed), seed):
            if (now := time.monotonic()) > deadline:
                break
            if now > news + _SECONDS_BETWEEN_NEWS:
                news, kinds = now, counted(len(found), "kind")
                progress(f"{now - start:.0f} s: {counts.total():,} cases, {kinds} of failure")
            if runner.known_issues.may_kill(case):
                counts[_LEFT_OUT] += 1
                continue
            trial = provoke(runner, case, 1)
            result, earlier = runner.result(trial), runner.earlier_cases.before_the_last()
            implementations.update(
                name for one in trial.variants for name in one.split(", ") if name
            )
            counts["known" if result.known_issue else trial.verdict] += 1
            new = [s for s in symptoms(trial) if not result.checks[s.check].known]
            if not new:
                continue
            alike = [finding for finding in found if finding.looks_like(new)]
            if same := _explaining(bench, runner, alike, case, share, deadline):
                same.cases += 1
                continue
            failure = f"{case.name}: {new[0].check} {new[0].verdict} on {case_line(case.keys())}"
            if any(finding.shrinker.out_of_time for finding in alike):
                undecided = failure
                break
            progress(failure)
            if alone := with_its_history(runner, trial, earlier):
                trial, new = alone, [s for s in symptoms(alone) if s in new] or symptoms(alone)
            elif not symptoms(provoke(runner, case, INTERMITTENT_RUNS)):
                progress("  it does not recur in a fresh worker, alone or after the earlier cases")
                unsure += 1
                continue
            kind = trial.checks[new[0].check].kind or new[0].verdict
            folder = out / re.sub(r"\W+", "-", f"{len(found) + 1} {new[0].check} {kind}")
            while not is_free(folder):
                folder = folder.with_name(f"{folder.name}-again")
            shrinker = shrink_and_write(bench, runner, trial, new[0], share, folder, hunting=True)
            found.append(_Fault(folder, shrinker))
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    print(f"\n{counts.total():,} cases on {backend.name} with seed {seed}: {tally}")
    if implementations and names_them:
        print(f"They met {counted(len(implementations), 'implementation')} of the library's")
    for finding in found:
        symptom, small = finding.shrinker.symptom, case_line(finding.shrinker.best.case.keys())
        times = counted(finding.cases, "case")
        print(f"{finding.folder}: {symptom.check} {symptom.verdict} in {times}; {small}")
    if undecided:
        print(f"No time was left to tell whether this is another fault: {undecided}")
    if unsure:
        print(f"{counted(unsure, 'failure')} did not recur alone in a fresh worker")
    if counts.total() == counts["unsupported"] + counts[_LEFT_OUT]:
        raise InputError(f"nothing was checked on {backend.name}")
    return 1 if found or unsure else 0


def _explaining(
    bench: Bench, runner: Runner, alike: list[_Fault], case: Case, share: float, deadline: float
) -> _Fault | None:
    """A half-shrunk case has ingredients that its fault may not need, so they prove nothing."""
    for finding in sorted(alike, key=lambda finding: not finding.explains(case)):
        shrinker, written = finding.shrinker, finding.shrinker.best
        while shrinker.out_of_time and not finding.explains(case):
            if (left := deadline - time.monotonic()) <= 0:
                break
            progress(f"{case.name} fails like {finding.folder}; shrinking that further")
            shrinker.shrink(min(share, left))
        if shrinker.best is not written:
            write_folder(bench, runner, shrinker, finding.folder, compare=False)
        if finding.explains(case):
            return finding
    return None


def _ingredients(case: Case) -> set[str]:
    """The rows of the heat map that it is in, and that the plainest case of its rank is not."""
    plain = labels_of(resolve({"input": [2] * case.conv.rank, "kernel": 2}))
    found = {label for label, holds in labels_of(case).items() if holds and not plain[label]}
    # A case that is shrunk may have become depthwise, or got a kernel of 1.
    return {"grouped" if label == "depthwise" else label for label in found - {"1×1 kernel"}}
