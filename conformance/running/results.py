"""Turns a started backend and its trials into the records of results.jsonl."""

import os
from collections.abc import Iterable

from conformance.checks.registry import REGISTRY, left_out
from conformance.config.backend import Backend
from conformance.judging.records import BackendRecord, ResultRecord
from conformance.judging.switches import inherited_switches, published
from conformance.judging.verdicts import BAD
from conformance.running.known_issue_matcher import Checks, KnownIssueMatcher
from conformance.running.machine import machine_of
from conformance.running.processes.executor import ExecutorInfo
from conformance.running.trials.trial import Trial


def backend_record(backend: Backend, info: ExecutorInfo) -> BackendRecord:
    absent = left_out(info.operations, info.results)
    machine = machine_of(backend.processor)
    emulated = {"os": machine.os, "cpu": machine.cpu, "cpu_flags": machine.vector_extensions}
    return BackendRecord(
        **({"emulated": True, **emulated} if backend.processor else {}),  # type: ignore[arg-type]
        name=backend.name,
        versions=info.versions,
        device=info.device,
        device_model=info.facts["device_model"],
        driver=info.driver,
        libraries=info.libraries,
        threads=info.threads,
        env=inherited_switches(os.environ) | published(backend.env),
        left_out=[name for name in absent if REGISTRY[name].neighbour in ("", *info.neighbours)],
        guarded=info.guarded,
        built_in=backend.built_in,
    )


def unstartable(backend: Backend, error: Exception) -> BackendRecord:
    return BackendRecord(name=backend.name, env=published(backend.env), error=str(error))


def result_record(trial: Trial, backend: str, matcher: KnownIssueMatcher) -> ResultRecord:
    case, checks = trial.case, trial.checks
    matches = matcher.apply(case, checks)
    for name in matches.checks:
        checks[name].known = True
    bad = {name: check for name, check in checks.items() if check.verdict in BAD}
    texts = _distinct(issue.text for issue in matches.issues)
    return ResultRecord(
        id=case.id,
        file=case.origin.file,
        line=case.origin.line,
        name=case.name,
        backend=backend,
        case=case.keys(),
        verdict=trial.verdict,
        checks=checks,
        diagnosis=diagnosis_of(checks),
        known_issue="; ".join(texts) if bad and bad.keys() <= matches.checks else None,
        known_issue_ids=_distinct(issue.id for issue in matches.issues),
        known_intermittent=any(issue.intermittent for issue in matches.issues),
        resembles=_distinct(f"{issue.id}: {issue.text}" for issue in matches.resembled),
        covered_by={issue.text: False for issue in matches.disproved} | dict.fromkeys(texts, True),
        links={issue.text: issue.url for issue in matches.issues if issue.url},
        description=case.origin.description,
        source=case.origin.source,
        call=trial.call,
        implementation="; ".join(_distinct(trial.variants)),
        oracle=trial.data.solution.method if trial.requests else "",
        custom_rule=trial.custom_rule,
    )


def diagnosis_of(checks: Checks) -> str | None:
    told = {name: c.diagnosis for name, c in checks.items() if c.verdict in BAD and c.diagnosis}
    return "; ".join(f"{name}: {text}" for name, text in told.items()) or None


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]
