"""Writes repro.py: one failing draw, the framework's own calls, and the exact answer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from conformance.checks.base import Proof, Request
from conformance.checks.bounds import BOUNDS
from conformance.checks.registry import REGISTRY
from conformance.judging.message import case_line
from conformance.judging.switches import is_switch, without_secrets
from conformance.judging.verdicts import FATAL
from conformance.model.adapter import SLIPS
from conformance.model.dtypes import carrier
from conformance.model.layouts import Layouts
from conformance.model.roles import is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.running import memory
from conformance.running.preloads import preload_env
from conformance.running.requests import arguments
from conformance.running.runner import Runner
from conformance.running.sanitizers import sanitizer_report
from conformance.running.separable_trial import SeparableTrial
from conformance.running.trial import Trial
from conformance.spec.resolved_keys import plain_numbers
from conformance.triage import separable_script
from conformance.triage.c_script import run_c_script, write_c_script
from conformance.triage.programs import (
    Program,
    adapter_program,
    command_program,
    framework_program,
    guarded_program,
)
from conformance.triage.rendering import TEMPLATES

# Beyond this many numbers the data goes into data.npz beside the script.
_INLINE = 5_000


def write_script(
    folder: Path, runner: Runner, trial: Trial, check: str, runs: int, timeout: float
) -> Path:
    """The script exits 1 while `check` goes wrong on the trial's case, and 0 once it is right."""
    if runner.backend.library:
        return write_c_script(folder, runner, trial, check, runs, timeout)
    case, record, about = trial.case, trial.checks[check], runner.record
    if isinstance(trial, SeparableTrial):
        proof, program, data = _on_separable_data(runner, trial, check)
    else:
        proof, program, data = _on_drawn_data(folder, runner, trial, check)
    earlier = proof.request.operation.results[: proof.index]
    threads = {"OMP_NUM_THREADS": str(about.threads)} if about.threads else {}
    preloads = preload_env(runner.backend)
    seconds = timeout * memory.timeouts(case) + 30
    no_refusals = [slip.__name__ for slip in SLIPS]
    if "class Fault(" in program.body:
        no_refusals.append("Fault")
    text = TEMPLATES.get_template("repro.py.j2").render(
        title=f"{check} on {case_line(case.keys())}",
        env=threads | preloads | {k: v for k, v in about.env.items() if is_switch(k)},
        hidden=[name for name in about.env if not is_switch(name)],
        program=program,
        proof=proof,
        dtype=carrier(case.conv.dtype),
        data=data,
        index=sum(is_wanted(role, proof.request.conv) for role in earlier),
        may_refuse=case.may_be_refused,
        slips=no_refusals,
        runs=runs,
        watchdog=round(seconds) if record.verdict in FATAL or runs > 1 else None,
        supervised=record.verdict == "crash" or runs > 1 or bool(preloads),
    )
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    return path


def _on_drawn_data(
    folder: Path, runner: Runner, trial: Trial, check: str
) -> tuple[Proof, Program, list[str]]:
    proof = REGISTRY[check].proof(trial, trial.checks[check], trial.evidence.get(check))
    first = {f"_{n}": one for n, one in enumerate(trial.earlier, start=1)}
    standalone = _framework_layouts(runner, trial, proof.guarded or bool(first))
    layouts = standalone or Layouts.canonical_for(trial.case.conv)
    arrays = {role: layouts.arrange(role, array) for role, array in _given(proof.request).items()}
    variables = {symbol(role): (role, array) for role, array in arrays.items()}
    for suffix, one in first.items():
        variables |= {symbol(role) + suffix: (role, array) for role, array in _given(one).items()}
    for name, (role, array) in proof.arrays.items():
        variables[name] = role, layouts.arrange(role, array)
    program = _program(runner, proof, arrays, first, bool(standalone))
    return proof, program, _data_lines(folder, variables, layouts)


def _on_separable_data(
    runner: Runner, trial: SeparableTrial, check: str
) -> tuple[Proof, Program, list[str]]:
    case, witness = trial.case, trial.witness(check)
    standalone = _framework_layouts(runner, trial, check == BOUNDS.name)
    layouts = standalone or Layouts.canonical_for(case.conv)
    proof = separable_script.proof(case, witness, layouts, check == BOUNDS.name)
    drawn = proof.request.draw.arrays
    roles = [role for role in proof.request.operation.arguments if role in drawn]
    arrays = {role: layouts.arrange(role, drawn[role]) for role in roles}
    program = _program(runner, proof, arrays, {}, bool(standalone))
    return proof, program, separable_script.data_lines(case, witness, layouts)


def _framework_layouts(runner: Runner, trial: Trial, guarded: bool) -> Layouts | None:
    """The layouts of a script that needs only the framework, if there can be one."""
    plain = runner.backend.bundled and runner.executor().about.has_recipes and not guarded
    return trial.layouts if plain else None


def _program(
    runner: Runner,
    proof: Proof,
    arrays: dict[str, Array],
    first: dict[str, Request],
    standalone: bool,
) -> Program:
    if standalone:
        return framework_program(runner, proof, arrays)
    if runner.backend.command:
        return command_program(runner.backend, proof, first)
    if proof.guarded or first or runner.backend.bundled:
        return guarded_program(runner.backend, proof, first)
    return adapter_program(runner.backend, proof, arrays)


def _given(request: Request) -> dict[str, Array]:
    given = zip(request.operation.arguments, arguments(request), strict=True)
    return {role: array for role, array in given if array is not None}


def run_script(path: Path, runner: Runner, timeout: float) -> tuple[int | None, str]:
    """The script's exit status, or None if it hung, and the end of what it printed."""
    try:
        done = (run_c_script if path.suffix == ".c" else _run_python)(path, runner, timeout + 300)
    except subprocess.TimeoutExpired:
        return None, ""
    except OSError as error:
        return 2, str(error)
    report = sanitizer_report(done.stderr)
    lines = report or done.stdout.strip().splitlines() or done.stderr.strip().splitlines()[-3:]
    lines = [without_secrets(line, runner.backend.env)[:200] for line in lines[-20:]]
    return done.returncode, "\n".join(lines)


def _run_python(path: Path, runner: Runner, seconds: float) -> subprocess.CompletedProcess[str]:
    isolation = [] if runner.python == sys.executable else ["-I"]
    return subprocess.run(
        [runner.python, *isolation, os.path.abspath(path)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **runner.backend.env},
        timeout=seconds,
    )


def _data_lines(
    folder: Path, variables: dict[str, tuple[str, Array]], layouts: Layouts
) -> list[str]:
    """An assignment for each array. Writes data.npz if they are too long to spell out."""
    varied = {name: array for name, (_, array) in variables.items() if not _constant(array)}
    inline = sum(array.size for array in varied.values()) <= _INLINE
    lines = []
    if not inline:
        np.savez_compressed(folder / "data.npz", allow_pickle=False, **varied)
        lines.append('data = np.load(os.path.join(os.path.dirname(__file__), "data.npz"))')
    for name, (role, array) in variables.items():
        if name not in varied:
            value = f'np.full({array.shape}, {_numbers(array.flat[:1])}, "{array.dtype}")'
        elif inline:
            value = f'np.array([{_numbers(array)}], "{array.dtype}").reshape({list(array.shape)})'
        else:
            value = f'data["{name}"].copy()'
        lines.append(f"{name} = {value}  # {layouts.letters(role)}")
    return lines


def _constant(array: Array) -> bool:
    return array.size > 4 and bool((array == array.flat[0]).all())


def _numbers(array: Array) -> str:
    text = ", ".join(map(repr, plain_numbers(array)))
    return text.replace("nan", "np.nan").replace("inf", "np.inf")
