"""A seeded search for faults that no known issue explains."""

import re
import time
from collections import Counter
from pathlib import Path

from conformance.errors import InputError
from conformance.judging.message import case_line
from conformance.judging.verdicts import BAD, FATAL
from conformance.report.overview import counted
from conformance.running.trial import Trial
from conformance.spec.case import Case
from conformance.spec.config import Backend
from conformance.triage.bench import Bench, progress
from conformance.triage.repro import prepare, write_folder
from conformance.triage.sampling import random_cases
from conformance.triage.shrink import INTERMITTENT_RUNS, Symptom, provoke, symptoms

_SECONDS_BETWEEN_NEWS = 15
_SHARE_FOR_SHRINKING = 0.2


def hunt(
    bench: Bench, backend: Backend, seconds: float, seed: int, out: Path, known_issues: bool
) -> int:
    start = news = time.monotonic()
    counts: Counter[str] = Counter()
    found: dict[Path, tuple[Symptom, Case]] = {}
    repeats: Counter[Path] = Counter()
    with bench.start(backend, known_issues) as runner:
        for case in random_cases(seed):
            if (now := time.monotonic()) > start + seconds:
                break
            if now > news + _SECONDS_BETWEEN_NEWS:
                news = now
                progress(
                    f"{now - start:.0f} s: {counts.total():,} cases, {len(found)} kinds of failure"
                )
            if backend.scope and not backend.scope.holds(case):
                continue
            if any(FATAL & set(issue.verdicts) for issue in runner.covering(case)):
                counts["left out for a known issue"] += 1
                continue
            trial = provoke(runner, case, 1)
            result = runner.result(trial)
            counts["known" if result.known_issue else trial.verdict] += 1
            new = [s for s in symptoms(trial) if not result.checks[s.check].known]
            if not new:
                continue
            if folder := next(
                (f for f, seen in found.items() if _same_kind(*seen, new[0], trial)), None
            ):
                repeats[folder] += 1
                continue
            progress(f"{case.name}: {new[0].check} {new[0].verdict} on {case_line(case.keys())}")
            runner.discard_worker()
            if not symptoms(provoke(runner, case, INTERMITTENT_RUNS)):
                progress("  it does not recur in a fresh worker; an earlier case may be at fault")
                counts["not reproduced"] += 1
                continue
            shrinker = prepare(runner, trial, new[0])
            shrinker.avoid_known = True
            shrinker.shrink(_SHARE_FOR_SHRINKING * seconds)
            kind = shrinker.symptom.kind or shrinker.symptom.verdict
            label = re.sub(r"\W+", "-", f"{len(found) + 1} {shrinker.symptom.check} {kind}")
            write_folder(bench, runner, shrinker, out / label, compare=False)
            found[out / label] = shrinker.symptom, shrinker.best.case
    unsure = counts.pop("not reproduced", 0)
    tally = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    print(f"\n{counts.total():,} cases on {backend.name} with seed {seed}: {tally}")
    for folder, (symptom, case) in found.items():
        times = counted(repeats[folder] + 1, "case")
        print(f"{folder}: {symptom.check} {symptom.verdict} in {times}; {case_line(case.keys())}")
    if unsure:
        print(f"{unsure} failures did not recur alone in a fresh worker")
    if counts.total() == counts["unsupported"]:
        raise InputError(f"nothing was checked on {backend.name}")
    return 1 if found or unsure else 0


def _same_kind(symptom: Symptom, small: Case, other: Symptom, trial: Trial) -> bool:
    """The same symptom, on a case that has every ingredient that the shrunk one could not lose."""
    if symptom.verdict == "error":
        return (symptom.verdict, symptom.kind) == (other.verdict, other.kind)
    # Stray writes show as wrong values, a crash or a hang by turns.
    fatal = symptom.check in trial.checks and bool({symptom.verdict, other.verdict} & FATAL)
    alike = symptom == other or (fatal and trial.checks[symptom.check].verdict in BAD)
    return alike and _ingredients(small) <= _ingredients(trial.case)


def _ingredients(case: Case) -> set[str]:
    conv = case.conv
    present = {
        "transposed": conv.transposed,
        "grouped": conv.groups > 1,
        "strided": max(conv.stride) > 1,
        "dilated": max(conv.dilation) > 1,
        "padded": any(map(any, conv.padding)),
        "empty": case.empty or not conv.batch,
        "view": set(conv.memory.values()) != {"contiguous"},
        conv.layout: conv.layout != "native",
        conv.dtype: conv.dtype != "float32",
    }
    return {name for name, there in present.items() if there}
