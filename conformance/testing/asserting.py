"""`assert_conforms`: the suite as one call."""

import contextlib
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from conformance.config.backend import Backend, Declared, on_device
from conformance.config.configuration import load_config
from conformance.config.known_issues import built_in_findings
from conformance.config.likes import like_of
from conformance.errors import GaveUp, InputError
from conformance.generation.selection import fitted_cases, select
from conformance.judging.records import ResultRecord, backend_name
from conformance.model.adapter import Adapter, CannotCheck, WrongSignature
from conformance.model.dtypes import PRECISIONS
from conformance.report import baseline as baselines
from conformance.report.summary import Summary
from conformance.running.notices import notice
from conformance.running.processes.executor import ExecutorInfo
from conformance.running.processes.in_process import InProcess
from conformance.running.progress import Progress
from conformance.running.runner import Runner, Settings
from conformance.spec import spelling
from conformance.spec.case import Case
from conformance.spec.conditions import read_condition, read_scope
from conformance.spec.files import writer
from conformance.spec.files.loader import as_yaml
from conformance.spec.problems import Problem
from conformance.spec.validation import validate
from conformance.steering.steered import steer
from conformance.testing.crash_guard import CrashGuard
from conformance.testing.exits import exits_as_failures
from conformance.testing.isolation import Isolation
from conformance.testing.names import baseline_name, other_names
from conformance.testing.reporting import failure_report
from conformance.testing.subjects import (
    CaseSource,
    Covered,
    adapter_for,
    cases_from,
    covered,
    name_of_like,
)
from conformance.worker.loading import function_name

_EDITS_SHOWN = 10
Conditions = Mapping[str, Any] | Sequence[Mapping[str, Any]]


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

    Raises AssertionError if it is wrong, and ValueError or TypeError for a bad argument.
    """
    __tracebackhide__ = True
    try:
        like_name = "" if like is None else name_of_like(like)
        with exits_as_failures():
            adapter = adapter_for(subject, like_name, device, step)
            info = InProcess(adapter).info
        kernel = subject if like_name else adapter
        short = function_name(subject if like_name else type(adapter))
        expected = _expected(baseline, write_baseline)
        aliases = other_names(kernel, expected.backends) if expected and not name else set()
        known_as = name or baseline_name(kernel)
        if write_baseline and not known_as:
            raise ValueError("a baseline needs a name for this subject; give it with name=")
        # The lines that `run` wrote keep the name under which `run` looks for them.
        known_as = min(aliases - {short}, default=known_as or short)
        expected = expected and expected.renamed(aliases, known_as)
        fused = {"activation": activation, "residual": residual, "forward_only": forward_only}
        backend = _backend(known_as, like_name, scope, precision, fast_algorithms, fused)
        backend = _with_settings_of_device(backend, info)
        backend = replace(backend, cover=covered(cover) if cases is None else False)
        offer = info.declared_as(backend).offer(backend)
        given = list(offer.adapt(cases_from(cases)))
        given += fitted_cases(offer, "quick" if quick else "default") if cases is None else []
    except GaveUp as error:
        raise RuntimeError(str(error)) from None
    except (CannotCheck, InputError, Problem, WrongSignature) as error:
        raise ValueError(str(error)) from None
    if not given:
        raise ValueError(f"cases={cases!r} holds no case")
    selection = select(offer, given, quick)
    if not selection.cases:
        entries = " and ".join(selection.outside)
        raise ValueError(f"the scope of {short} matches no case, as they do not meet {entries}")

    summary = Summary(None if write_baseline else expected)
    summary.outside[backend_name(known_as)] = selection.outside
    summary.expect_values(backend_name(known_as), offer)
    first = short if like_name else f"{short}({getattr(adapter, 'options', None) or ''})"
    declared: dict[str, Any] = {
        "like": like_name,
        "device": like_name and device,
        "precision": precision,
    }
    declared |= {"fast_algorithms": fast_algorithms, **fused}
    # A scope that lifts one of the like's usual limits is needed to reach the case again.
    if like_name and backend.lifted_limits:
        declared["scope"] = as_yaml(scope)
    call = [first, *(f"{key}={value!r}" for key, value in declared.items() if value)]
    call += [f"step={function_name(step)}"] if step else []
    settings = Settings(listed_intermittent=expected.listed_intermittent if expected else ())
    try:
        results = _run(adapter, backend, selection.cases, settings, summary, call, quick)
    except InputError as error:
        raise ValueError(f"{short} cannot be checked: {error}") from None
    _require_a_fitting_call(short, results)
    if unmet := summary.unmet_values():
        raise ValueError("\n".join(unmet))
    notice("\n".join(summary.lines()))
    if baseline and write_baseline:
        summary.write_baseline(Path(baseline), aliases)
    lines = [] if write_baseline else failure_report(short, summary)
    lines += summary.complaints(baseline, _EDITS_SHOWN)
    if summary.edits and expected and expected.backends and known_as not in expected.backends:
        others = ", ".join(sorted(expected.backends))
        lines.append(f"its lines are for {others}; if that is this kernel, say so with name=")
    if lines:
        raise AssertionError("\n".join(lines))
    return results


def _expected(path: str | os.PathLike[str] | None, writing: bool) -> baselines.Baseline | None:
    if path is None and writing:
        raise ValueError("write_baseline needs baseline, the file to write")
    if path is None:
        return None
    if not (writing or os.path.exists(path)):
        raise ValueError(f"there is no baseline {path}; write_baseline=True makes one")
    return (baselines.earlier_baseline if writing else baselines.read_baseline)(Path(path))


def _repeat_line(result: ResultRecord, call: list[str]) -> str:
    refused = any(check.kind == "scope" for check in result.checks.values())
    scope = ["scope={}"] * (refused and not any(word.startswith("scope=") for word in call))
    return f"assert_conforms({', '.join([*call, *scope])}, cases=[{writer.entry(result.case)}])"


def _backend(
    name: str,
    like: str,
    scope: Conditions | None,
    precision: str | int | None,
    fast: bool,
    fused: dict[str, Any],
) -> Backend:
    if precision not in (None, *PRECISIONS, *range(2, 54)):
        raise ValueError(f"precision={precision!r}: give {', '.join(PRECISIONS)} or 2 to 53 bits")
    interface = load_config().backend(like_of(like).backend).interface if like else None
    if like and (own := like_of(like).interface) is not None:
        interface = read_condition(own)
    return Backend(
        name,
        like=like,
        interface=interface,
        scope=None if scope is None else read_scope(as_yaml(scope)),
        precision=precision,
        fast_algorithms=read_condition({}) if fast else None,
        **dict(validate(Declared, spelling.keys(as_yaml(fused)), "an argument")),
    )


def _with_settings_of_device(backend: Backend, info: ExecutorInfo) -> Backend:
    """On CUDA, a subject gets what the built-in backend of its framework has there."""
    if not (info.underneath and info.facts["device"] == "cuda"):
        return backend
    built_in = on_device(load_config().backends, info.underneath[0], "cuda")
    fast = backend.fast_algorithms or built_in.fast_algorithms
    return replace(backend, fast_algorithms=fast, env=built_in.env)


def _require_a_fitting_call(name: str, results: list[ResultRecord]) -> None:
    """A subject that could not be called on any case has no verdict."""
    checks = [c for r in results for c in r.checks.values() if c.verdict != "unsupported"]
    if checks and all(check.kind == WrongSignature.__name__ for check in checks):
        raise ValueError(f"{name} cannot be checked: {checks[0].detail}")


def _run(
    adapter: Adapter,
    backend: Backend,
    cases: list[Case],
    settings: Settings,
    summary: Summary,
    call: list[str],
    quick: bool,
) -> list[ResultRecord]:
    __tracebackhide__ = True
    results, progress = [], Progress()
    with exits_as_failures(), warnings.catch_warnings(), contextlib.ExitStack() as stack:
        # Turned into errors, a framework's warnings would count against the subject.
        warnings.simplefilter("default")
        unset = {name: value for name, value in backend.env.items() if name not in os.environ}
        os.environ.update(unset)
        for name in unset:
            stack.callback(os.environ.pop, name, None)
        guard, isolation = CrashGuard(adapter), Isolation(adapter, backend, stack)
        runner = Runner(backend, built_in_findings(), settings, guard)
        guard.watch(runner.known_issues.fatal_underneath, stack)
        summary.tally.backends[runner.record.name] = runner.record
        cases = [*cases, *steer(runner, cases, quick, lambda case: setattr(guard, "case", case))]
        for case in cases:
            guard.case = case
            results.append(result := isolation.completed(case, runner.run(case)))
            result.repeat = _repeat_line(result, call) if result.unexpected else ""
            if line := progress.step(bool(summary.add(result)), len(cases)):
                notice(f"{backend.name}: {line}")
    return results
