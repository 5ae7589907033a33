"""`assert_conforms`: the suite as one call."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.config.offer import names_split
from conformance.errors import InputError
from conformance.generation.selection import fitted_cases, select
from conformance.judging.records import ResultRecord
from conformance.model.adapter import Adapter, WrongSignature
from conformance.report.summary import Summary
from conformance.running.notices import notice
from conformance.running.progress import Progress
from conformance.running.runner import Runner, Settings
from conformance.spec.case import Case
from conformance.spec.files import writer
from conformance.spec.files.loader import as_yaml
from conformance.testing.exits import exits_as_failures
from conformance.testing.names import baseline_name, other_names
from conformance.testing.reporting import EDITS_SHOWN, early_failure, failure_report
from conformance.testing.session import Session, started
from conformance.testing.subjects import (
    CaseSource,
    Conditions,
    Covered,
    adapter_for,
    as_errors_of_the_call,
    backend_for,
    cases_from,
    covered,
    expected_failures,
    name_of_like,
)
from conformance.worker.loading import function_name

# So many cases run before steering, which can take a slow subject minutes.
_FIRST_CASES = 8


def assert_conforms(
    subject: Callable[..., Any] | Adapter,
    *,
    like: object = None,
    scope: Conditions | None = None,
    cases: CaseSource | Iterable[CaseSource] | None = None,
    baseline: str | os.PathLike[str] | None = None,
    write_baseline: bool = False,
    name: str | None = None,
    quick: bool = False,
    device: str | None = None,
    precision: str | int | None = None,
    fast_algorithms: bool = False,
    activation: str | Mapping[str, Any] | None = None,
    residual: str | None = None,
    forward_only: bool = False,
    step: Callable[..., Any] | None = None,
    cover: bool | Covered | Iterable[Covered] = True,
    kernel: Callable[[Any], Any] | None = None,
    bias: Callable[[Any], Any] | None = None,
) -> list[ResultRecord]:
    """Check a convolution against the exact oracle, in this process, and return the results.

    subject          a function, a layer or its class, or an `Adapter`
    like             the function or layer that it stands in for, and whose arguments it takes
    scope            the cases that it is meant to compute, such as {"groups": 1}
    cases            paths, or mappings of case keys; by default bundled and fitted cases
    baseline         a file of the failures that are expected, as `--write-baseline` writes it
    write_baseline   update that file, and do not hold the results against it
    name             what the baseline calls the subject; by default its module and name
    quick            only the 150 cases that cover the most
    device           where a function's tensors lie, such as "cuda"
    precision        what it rounds its operands to, if that is less than their dtype
    fast_algorithms  whether it uses Winograd or FFT
    activation       the activation that it always applies, such as "relu"
    residual         "before" or "after" the activation, it adds its keyword argument `residual`
    forward_only     whether it is for inference, and has no gradients
    step             for a causal convolution, the function that decodes one sample
    cover            the files and modules into whose branches cases are steered, or False
    kernel, bias     for a layer that derives them from its parameters, functions of the layer

    Raises AssertionError if it is wrong, and ValueError or TypeError for a bad argument.
    """
    __tracebackhide__ = True
    fused = {"activation": activation, "residual": residual, "forward_only": forward_only}
    given = {"step": step, "kernel": kernel, "bias": bias}
    functions = {key: function for key, function in given.items() if function is not None}
    with as_errors_of_the_call(), exits_as_failures():
        like_name = "" if like is None else name_of_like(like)
        backend = backend_for(like_name, scope, precision, fast_algorithms, fused)
        adapter = adapter_for(subject, backend, device, functions)
        code = subject if like_name else adapter
        short = function_name(subject if like_name else type(adapter))
        expected = expected_failures(baseline, write_baseline)
        aliases = other_names(code, expected.backends) if expected and not name else set()
        known_as = name or baseline_name(code)
        if write_baseline and not known_as:
            raise ValueError("a baseline needs a name for this subject; give it with name=")
        # The lines that `run` wrote keep the name under which `run` looks for them.
        known_as = min(aliases - {short}, default=known_as or short)
        expected = expected and expected.renamed(aliases, known_as)
        backend = replace(backend, name=known_as, cover=covered(cover) if cases is None else False)

        declared: dict[str, Any] = {"like": like_name, "device": like_name and device}
        declared |= {"precision": precision, "fast_algorithms": fast_algorithms, **fused}
        # A scope that lifts one of the like's usual limits is needed to reach the case again.
        if names_split(backend.scope) or (
            like_name and (backend.lifted_limits or backend.pads_itself)
        ):
            declared["scope"] = as_yaml(scope)
        first = short if like_name else f"{short}({getattr(adapter, 'options', None) or ''})"
        call = [first, *(f"{key}={value!r}" for key, value in declared.items() if value)]
        call += [f"{key}={_name_of(key, function)}" for key, function in functions.items()]

        summary = Summary(None if write_baseline else expected)
        settings = Settings(listed_intermittent=expected.listed_intermittent if expected else ())
        with started(adapter, backend, settings) as session:
            chosen = _chosen(session.runner, cases, quick, short, summary)
            try:
                results = _run(session, chosen, quick, summary, call, not write_baseline)
            except InputError as error:
                raise ValueError(f"{short} cannot be checked: {error}") from None
    _require_a_fitting_call(short, results)
    if unmet := summary.unmet_values():
        raise ValueError("\n".join(unmet))
    notice("\n".join(summary.lines()))
    if baseline and write_baseline:
        summary.write_baseline(Path(baseline), aliases)
    lines = [] if write_baseline else failure_report(short, summary)
    lines += summary.complaints(baseline, EDITS_SHOWN)
    if summary.edits and expected and expected.backends and known_as not in expected.backends:
        others = ", ".join(sorted(expected.backends))
        lines.append(f"its lines are for {others}; if that is this kernel, say so with name=")
    if lines:
        raise AssertionError("\n".join(lines))
    return results


def _name_of(key: str, function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    return name if name.isidentifier() else key


def _chosen(
    runner: Runner,
    cases: CaseSource | Iterable[CaseSource] | None,
    quick: bool,
    name: str,
    summary: Summary,
) -> list[Case]:
    offer = runner.offer
    given = list(offer.adapt(cases_from(cases)))
    given += fitted_cases(offer, "quick" if quick else "default") if cases is None else []
    if not given:
        raise ValueError(f"cases={cases!r} holds no case")
    selection = select(offer, given, quick)
    if not selection.cases:
        entries = " and ".join(why.text for why in selection.outside)
        raise ValueError(f"the scope of {name} matches no case, as they do not meet {entries}")
    summary.tally.backends[runner.record.name] = runner.record
    summary.expect_values(runner.record.name, offer)
    # Nobody expects the bundled cases outside a scope that they wrote, or that `like` implies.
    summary.outside[runner.record.name] = {
        why.text: count
        for why, count in selection.outside.items()
        if cases is not None or why.lacks_argument
    }
    return selection.cases


def _repeat_line(result: ResultRecord, call: list[str]) -> str:
    refused = any(check.kind == "scope" for check in result.checks.values())
    scope = ["scope={}"] * (refused and not any(word.startswith("scope=") for word in call))
    return f"assert_conforms({', '.join([*call, *scope])}, cases=[{writer.entry(result.case)}])"


def _require_a_fitting_call(name: str, results: list[ResultRecord]) -> None:
    """A subject that could not be called on any case has no verdict."""
    checks = [c for r in results for c in r.checks.values() if c.verdict != "unsupported"]
    if checks and all(check.kind == WrongSignature.__name__ for check in checks):
        raise ValueError(f"{name} cannot be checked: {checks[0].detail}")


def _run(
    session: Session, cases: list[Case], quick: bool, summary: Summary, call: list[str], tell: bool
) -> list[ResultRecord]:
    """With `tell`, the first failure of each kind is shown at once: a run may be cut short."""
    __tracebackhide__ = True
    results, progress, name = [], Progress(), session.runner.backend.name
    pending, told = list(cases), set()
    for number, case in enumerate(pending, start=1):
        results.append(result := session.run(case))
        result.repeat = _repeat_line(result, call) if result.unexpected else ""
        failure = summary.add(result)
        if failure and tell and len(cases) > _FIRST_CASES and failure.symptom not in told:
            told.add(failure.symptom)
            notice("\n".join(early_failure(name, result, failure.check)))
        if line := progress.step(bool(failure), len(pending)):
            notice(f"{name}: {line}")
        if number == min(_FIRST_CASES, len(cases)):
            # Those that have run come last: a subject that caches its traces shows nothing on them.
            pending += session.steered(cases[number:] + cases[:number], quick)
    return results
