"""From a failing case to a folder that can be filed as a bug report."""

import functools
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from conformance import __version__
from conformance.checks import gradients
from conformance.config.backend import Backend
from conformance.config.configuration import DEFAULT_BACKENDS
from conformance.config.known_issues import Finding, built_in_findings
from conformance.errors import InputError
from conformance.generation.bundled import BUNDLED
from conformance.generation.selection import fitted_cases, usual_cases
from conformance.interrupts import interruptible
from conformance.judging.intermittence import INTERMITTENT_RUNS
from conformance.judging.records import BackendRecord
from conformance.judging.symptoms import Symptom
from conformance.judging.verdicts import BAD, FATAL
from conformance.report.messages import case_line, check_lines
from conformance.running.machine import machine_of
from conformance.running.processes.environments import CannotStart, missing
from conformance.running.runner import Runner
from conformance.running.shell import command_line
from conformance.running.trials.trial import Trial
from conformance.spec.case import STEERED, Case
from conformance.spec.files import writer
from conformance.spec.validation import unknown
from conformance.steering.steered import steer
from conformance.triage.bench import Bench, named, progress, with_pins
from conformance.triage.folders import MARK, require_free
from conformance.triage.paths import without_absolute_paths
from conformance.triage.rendering import TEMPLATES
from conformance.triage.script import processor_where_right, run_script, write_script
from conformance.triage.shrink import (
    Shrinker,
    provoke,
    symptoms,
    with_its_history,
)

_STEADY_RUNS = 3
_SECONDS_TO_LOOK_AGAIN = 10


def reproduce(
    bench: Bench, file: Path | None, texts: list[str], name: str | None, out: Path, seconds: float
) -> int:
    require_free(out, file)
    cases, backend = bench.load(file, texts, name)
    with bench.start(backend) as runner:
        fitted = [] if file else fitted_cases(runner.offer, "full" if texts else "default")
        if not file and (not texts or any(STEERED in text for text in texts)):
            fitted = [*fitted, *steer(runner, usual_cases(runner.offer))]
        cases = named([*runner.offer.adapt(cases), *fitted], texts, file)
        # An empty or invalid request makes a poor example of a fault that ordinary ones have too.
        cases = sorted(filter(runner.offer.covers, cases), key=lambda case: case.may_be_refused)
        passed: Counter[str] = Counter()
        skipped: Counter[str] = Counter()
        refusal = ""
        for trial in _trials(runner, cases):
            if symptoms(trial):
                trial = (
                    with_its_history(runner, trial, runner.earlier_cases.before_the_last()) or trial
                )
                place = f"{trial.case.origin.file}:{trial.case.origin.line}"
                progress(f"{place}  {trial.case.name}  {trial.verdict} on {backend.name}")
                shrink_and_write(bench, runner, trial, symptoms(trial)[0], seconds, out)
                return 1
            for check, record in trial.checks.items():
                passed[check] += record.verdict == "pass"
                if record.verdict == "pass":
                    refusal = refusal or record.detail
                skipped[record.detail] += record.verdict == "unsupported"
        where = f"{backend.name} ({runner.record.packages})"
    reasons = "; ".join(+skipped)
    if not +passed:
        raise InputError(f"nothing was checked on {where}: {reasons or 'no case is in its scope'}")
    subject = "The case conforms" if len(cases) == 1 else f"All {len(cases)} cases conform"
    kinds = dict.fromkeys(kind for case in cases for kind in case.data)
    print(f"{subject} on {where}, so there is nothing to reproduce.")
    print(f"Checked against the exact oracle: {', '.join(+passed)}; data: {', '.join(kinds)}.")
    if refusal:
        print(f"Where a refusal is allowed, it was {refusal}")
    if reasons:
        print(f"Not checked, as unsupported: {reasons}")
    return 0


def report_known_issue(bench: Bench, name: str, backend: str | None, out: Path) -> int:
    """Its witness is small already, and the report takes the finding's words."""
    require_free(out)
    findings = {finding.id: finding for finding in built_in_findings()}
    if name not in findings:
        raise InputError(unknown("known issue", name, findings))
    finding = findings[name]
    chosen = bench.config.backend(backend or finding.witness_backend)
    chosen = chosen if chosen.processor else chosen.on(finding.processor)
    witness = finding.witness
    if not backend and (finding.processor or finding.fixed):
        # The release that is installed here is not one that has it.
        releases = tuple(map(str, finding.versions))
        chosen = replace(chosen, requires=with_pins(chosen, releases))
        witness = replace(witness, origin=replace(witness.origin, reported_versions=releases))
    with bench.start(chosen, False) as runner:
        trial = provoke(runner, witness, INTERMITTENT_RUNS if finding.intermittent else 1)
        if not symptoms(trial):
            print(f"Its witness gets the verdict {trial.verdict} with {runner.record.packages}.")
            return 0 if trial.verdict == "pass" else 2
        shrinker = Shrinker(runner, trial, symptoms(trial)[0], finding.intermittent)
        write_folder(bench, runner, shrinker, out, compare=False, known=finding)
    return 1


def _trials(runner: Runner, cases: list[Case]) -> Iterator[Trial]:
    """Each case once and then, for a little while, many times over in case its fault is rare."""
    for number, case in enumerate(cases, start=1):
        if number % 100 == 0:
            progress(f"  {number} of {len(cases)} cases")
        yield provoke(runner, case, 1)
    deadline = time.monotonic() + _SECONDS_TO_LOOK_AGAIN
    for case in cases:
        for _ in range(INTERMITTENT_RUNS):
            if time.monotonic() < deadline and (trial := runner.attempt(case)).verdict in BAD:
                yield trial


def shrink_and_write(
    bench: Bench,
    runner: Runner,
    trial: Trial,
    symptom: Symptom,
    seconds: float,
    out: Path,
    hunting: bool = False,
) -> Shrinker:
    """Ctrl-C ends the shrinking, and the smallest case so far is written before it goes on."""
    shrinker = Shrinker(runner, trial, symptom, intermittent=False)
    try:
        with interruptible():
            shrinker = _prepare(runner, trial, symptom)
            shrinker.avoid_known = hunting
            shrinker.shrink(seconds)
    except KeyboardInterrupt:
        progress("interrupted; writing the smallest failing case so far")
        write_folder(bench, runner, shrinker, out, compare=False)
        raise
    write_folder(bench, runner, shrinker, out, compare=not hunting)
    return shrinker


def _prepare(runner: Runner, trial: Trial, symptom: Symptom) -> Shrinker:
    """Find out whether the failure shows on every run, which decides how candidates are tried."""
    trial, symptom = _culprit(runner, trial, symptom)
    steady = trial.case.repeat == 1 and not runner.known_issues.intermittent(trial.case)
    for _ in range(1 if symptom.verdict == "timeout" else _STEADY_RUNS):
        if trial.case.after:
            runner.discard_executor()
        steady = steady and symptom in symptoms(runner.attempt(trial.case))
    runner.discard_executor()
    unstable = trial.checks[symptom.check].kind == "unstable"
    return Shrinker(runner, trial, symptom, intermittent=unstable or not steady)


def _culprit(runner: Runner, trial: Trial, symptom: Symptom) -> tuple[Trial, Symptom]:
    """A crash or a hang takes every gradient with it. Ask for each alone to see whose it is."""
    case = trial.case
    wanted = [check for check in gradients.CHECKS if check.applies(case.conv.wrt)]
    shared = len(wanted) > 1 and symptom.check in (check.name for check in wanted)
    if symptom.verdict in FATAL and shared and not case.literals:
        for check in wanted:
            conv = replace(case.conv, wrt=(check.operand,))
            checks = (check.name, *["final_state"] * conv.final_state)
            alone = provoke(runner, replace(case, conv=conv, checks=checks), _STEADY_RUNS)
            if found := symptoms(alone):
                return alone, found[0]
    return trial, symptom


def write_folder(
    bench: Bench,
    runner: Runner,
    shrinker: Shrinker,
    out: Path,
    compare: bool = True,
    known: Finding | None = None,
) -> None:
    """With `compare`, the issue also says what the other installed backends make of the case."""
    trial, check, backend = shrinker.best, shrinker.symptom.check, runner.backend
    case, result, timeout = trial.case, runner.result(trial), bench.settings.timeout
    runner.discard_executor()
    out.mkdir(parents=True, exist_ok=True)
    keys, origin = case.keys(), case.origin
    if shrinker.intermittent:
        keys["repeat"] = max(case.repeat, INTERMITTENT_RUNS)
    if isinstance(keys["data"], str):
        shutil.copyfile(Path(origin.file).parent / keys["data"], out / "operands.npz")
        keys["data"] = "operands.npz"
    # A backend of the user's is found from where they ran this command, and not from the folder.
    named = "case.conv.yaml" if backend.built_in else str(out / "case.conv.yaml")
    command = ["run", named, "--backend", backend.name, "--no-known-issues"]
    reported: dict[str, object] = {}
    if (
        backend != bench.config.backend(backend.name).on(backend.processor)
        and origin.reported_backend
    ):
        # The releases came from the report, and only `repro` installs those.
        command = ["repro", "case.conv.yaml"]
        reported = {"backend": backend.name, "versions": list(origin.reported_versions)}
        reported |= {"python": origin.reported_python} if origin.reported_python else {}
    command += ["--processor", backend.processor] if backend.processor else []
    # A bundled case's description tells what it aims at, which need not be what it hit.
    description = "" if Path(origin.file).is_relative_to(BUNDLED) else origin.description
    entry = writer.entry(
        keys, name=origin.name, description=description, source=origin.source, reported=reported
    )
    case_file = out / "case.conv.yaml"
    case_file.write_text(f"{MARK}\n{writer.case_file([entry])}", encoding="utf-8")

    for earlier in "repro.py", "repro.c", "data.npz":
        (out / earlier).unlink(missing_ok=True)
    runs = 10 * INTERMITTENT_RUNS if shrinker.intermittent else 1
    script = write_script(out, runner, trial, check, runs, timeout)
    progress(f"running {script.name}")
    status, output = run_script(script, runner, timeout)
    right_on = None
    if backend.processor and status == 1:
        progress(f"running {script.name} on the other processors")
        right_on = processor_where_right(script, runner, timeout)
    record, source = trial.checks[check], script.read_text(encoding="utf-8")
    lines = [case_line(keys), "", *check_lines(result)]
    what = {"fail": "is wrong", "error": "raises", "crash": "crashes", "timeout": "hangs"}[
        record.verdict
    ]
    named_files = backend.adapter, backend.library, backend.options.get("function")
    folders = [Path(file).parent for file in named_files if file and os.path.isabs(file)]
    folders += filter(None, [backend.folder, out.parent])
    # Markdown's escapes would hide a path from the search for it.
    name, packages = without_absolute_paths(backend.name, folders), runner.record.packages
    issue = functools.partial(
        TEMPLATES.get_template("issue.md.j2").render,
        title=known.title if known else f"{check} {what} on {name} ({packages}): {case_line(keys)}",
        description=known and known.description,
        call=result.call,
        empty=case.empty,
        lines=lines,
        intermittent=shrinker.intermittent,
        needs_data=(out / "data.npz").exists(),
        script=source,
        language="c" if script.suffix == ".c" else "python",
        status=status,
        output=output,
        about=runner.record,
        machine=machine_of(backend.processor),
        right_on=right_on,
        switches=[*runner.record.switches, *(f"{k}={v}" for k, v in backend.options.items())],
        version=__version__,
        source=origin.source,
        known=result.known_issue,
        case=writer.case_file([entry]),
        command=command_line(["conv-conformance", *command]),
    )

    def write_issue(others: list[tuple[BackendRecord, str]]) -> None:
        text = without_absolute_paths(issue(others=others), folders)
        (out / "issue.md").write_text(text, encoding="utf-8")

    write_issue([])
    if compare:
        write_issue(list(_elsewhere(bench, backend, case)))
    print("\n".join(["", *lines, ""]))
    if shrinker.out_of_time:
        print("The time for shrinking ran out; a smaller case may exist.")
    # Python exits 1 for a missing module too, and only its own message tells.
    if status == 1 and not re.search(r"(?m)^(ModuleNotFound|Import)Error", output):
        under = "" if script.suffix == ".c" else f" under {runner.python}"
        print(f"{script.name} shows the fault (exit status 1){under}")
        if backend.processor:
            print(f"That is emulated. It is right on {right_on or 'no other emulated processor'}.")
    else:
        print(
            f"warning: {script.name} did not show the fault (exit status {status}); the case does."
        )
    print(f"wrote {case_file}, {script} and {out / 'issue.md'}", flush=True)


def _elsewhere(bench: Bench, failing: Backend, case: Case) -> Iterator[tuple[BackendRecord, str]]:
    names = ["torch-split", "jax-split"] if case.conv.split else list(DEFAULT_BACKENDS)
    if failing.name.startswith("torch") and not case.conv.split:
        names.append("torch-no-onednn")
    for backend in map(replace(bench.config, processor=None).backend, names):
        if backend != failing and not missing(backend):
            progress(f"trying the case on {backend.name}")
            try:
                with bench.start(backend, known_issues=False) as runner:
                    yield runner.record, runner.attempt(case).verdict
            except CannotStart as error:
                progress(f"  {error}")
