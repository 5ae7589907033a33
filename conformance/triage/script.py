"""Writes repro.py: one failing draw, the framework's own calls, and the exact answer."""

import math
import os
import subprocess
import sys
from pathlib import Path

import jinja2
import numpy as np

from conformance.checks.base import Request
from conformance.checks.registry import REGISTRY
from conformance.judging.message import case_line
from conformance.judging.verdicts import FATAL
from conformance.model.adapter import SLIPS
from conformance.model.dtypes import carrier
from conformance.model.layouts import Layouts
from conformance.model.roles import is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.report.markdown import code_block, code_span, markdown_text
from conformance.running.requests import arguments
from conformance.running.runner import Runner
from conformance.running.trial import Trial
from conformance.spec.resolved_keys import plain_numbers
from conformance.triage.programs import adapter_program, framework_program, guarded_program

# Beyond this many numbers the data goes into data.npz beside the script.
_INLINE = 5_000

# Whatever a user or a framework wrote enters Python through `py`, and Markdown through the others.
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("conformance.triage"),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"py": repr, "text": markdown_text, "code": code_span, "block": code_block}


def write_script(
    folder: Path, runner: Runner, trial: Trial, check: str, runs: int, timeout: float
) -> Path:
    """The script exits 1 while `check` goes wrong on the trial's case, and 0 once it is right."""
    case, record, about = trial.case, trial.checks[check], runner.record
    proof = REGISTRY[check].proof(trial, record, trial.evidence.get(check))
    request = proof.request
    guarded = proof.guarded or bool(trial.earlier)
    standalone = trial.layouts if runner.backend.bundled and not guarded else None
    layouts = standalone or Layouts.canonical_for(case.conv)
    arrays = {role: layouts.arrange(role, array) for role, array in _given(request).items()}
    first = {f"_{n}": one for n, one in enumerate(trial.earlier, start=1)}
    if standalone:
        program = framework_program(runner, proof, arrays)
    elif guarded:
        program = guarded_program(runner.backend, proof, first)
    else:
        program = adapter_program(runner.backend, proof, arrays)
    variables = {symbol(role): (role, array) for role, array in arrays.items()}
    for suffix, one in first.items():
        variables |= {symbol(role) + suffix: (role, array) for role, array in _given(one).items()}
    for name, (role, array) in proof.arrays.items():
        variables[name] = role, layouts.arrange(role, array)
    earlier = request.operation.results[: proof.index]
    threads = {"OMP_NUM_THREADS": str(about.threads)} if about.threads else {}
    text = TEMPLATES.get_template("repro.py.j2").render(
        title=f"{check} on {case_line(case.keys())}",
        env=threads | about.env,
        program=program,
        proof=proof,
        dtype=carrier(case.conv.dtype),
        data=_data_lines(folder, variables, layouts),
        index=sum(is_wanted(role, request.conv) for role in earlier),
        may_refuse=case.may_be_refused,
        slips=[slip.__name__ for slip in SLIPS],
        runs=runs,
        watchdog=math.ceil(timeout + 30) if record.verdict in FATAL or runs > 1 else None,
        supervised=record.verdict == "crash" or runs > 1,
    )
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    return path


def _given(request: Request) -> dict[str, Array]:
    given = zip(request.operation.arguments, arguments(request), strict=True)
    return {role: array for role, array in given if array is not None}


def run_script(path: Path, runner: Runner, timeout: float) -> tuple[int | None, str]:
    """The script's exit status, or None if it hung, and the end of what it printed."""
    isolation = [] if runner.python == sys.executable else ["-I"]
    try:
        done = subprocess.run(
            [runner.python, *isolation, os.path.abspath(path)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **runner.backend.env},
            timeout=timeout + 300,
        )
    except subprocess.TimeoutExpired:
        return None, ""
    lines = done.stdout.strip().splitlines() or done.stderr.strip().splitlines()[-3:]
    return done.returncode, "\n".join(line[:200] for line in lines[-20:])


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
