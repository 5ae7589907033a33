"""Writes repro.py: one failing draw, the framework's own calls, and the exact answer."""

import ast
import contextlib
import inspect
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import conformance
from conformance.checks.base import Proof, Request
from conformance.checks.registry import REGISTRY
from conformance.config.backend import Backend
from conformance.errors import InputError
from conformance.judging.switches import is_switch, without_secrets
from conformance.judging.verdicts import FATAL
from conformance.model.adapter import SLIPS
from conformance.model.dtypes import carrier
from conformance.model.layouts import Layouts, permutation, reorder
from conformance.model.processors import PROCESSORS, SLOWDOWN
from conformance.model.roles import is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.oracle.separable import Signs, signs
from conformance.report.messages import case_line
from conformance.running import memory
from conformance.running.processes.environments import interpreter
from conformance.running.processes.preloads import preload_env
from conformance.running.processes.sanitizers import sanitizer_report
from conformance.running.processes.spawning import working_folder
from conformance.running.runner import Runner
from conformance.running.trials.requests import arguments
from conformance.running.trials.trial import Trial
from conformance.spec.case import Case
from conformance.spec.literals import plain_numbers
from conformance.triage.c_script import run_c_script, write_c_script
from conformance.triage.quoting import Recipe, quoted, read_recipe
from conformance.triage.rendering import TEMPLATES
from conformance.worker.wire import PROTOCOL

# Beyond this many numbers the data goes into data.npz beside the script.
_INLINE = 5_000


def write_script(
    folder: Path, runner: Runner, trial: Trial, check: str, runs: int, timeout: float
) -> Path:
    """The script exits 1 while `check` goes wrong on the trial's case, and 0 once it is right."""
    case, record, backend = trial.case, trial.checks[check], runner.backend
    proof = REGISTRY[check].proof(trial, record, trial.evidence.get(check))
    evidence = trial.evidence.get(check)
    if variant := evidence.truth.draw.variant if evidence else trial.failed_variant:
        draw = replace(proof.request.draw, variant=variant)
        proof = replace(proof, request=replace(proof.request, draw=draw))
    first = [*trial.earlier, *proof.earlier]
    # A C program for another processor would need a compiler for it.
    if backend.library and not backend.processor:
        return write_c_script(folder, runner, trial, check, [*first, proof.request], runs, timeout)
    request, about = proof.request, runner.record
    earlier = {f"_{n}": one for n, one in enumerate(first, start=1)}
    guarded = proof.guarded or bool(earlier or backend.library or request.usage)
    guarded |= bool(trial.details(request).keys() & {"mode", "may_keep_float32"})
    # If it can, a script needs the framework alone.
    alone = backend.built_in and trial.data.info.has_recipes and not guarded
    layouts = trial.layouts if alone and trial.layouts else Layouts.canonical_for(case.conv)
    wanted = [
        n for n, role in enumerate(request.operation.results) if is_wanted(role, request.conv)
    ]
    threads = {"OMP_NUM_THREADS": str(about.threads)} if about.threads else {}
    preloads, seconds = (
        preload_env(backend),
        _allowed(backend, timeout) * memory.timeouts(case) + 30,
    )
    way = "framework" if alone else "command" if backend.command else "adapter"
    text = TEMPLATES.get_template(f"{way}_calls.py.j2").render(
        title=f"{check} on {case_line(case.keys())}",
        env=threads | preloads | {k: v for k, v in about.env.items() if is_switch(k)},
        hidden=[name for name in about.env if not is_switch(name)],
        backend=backend,
        package=conformance.__file__,
        folder=working_folder(backend),
        protocol=PROTOCOL,
        proof=proof,
        request=request,
        further=request.operation.keywords(request.conv),
        earlier=earlier,
        details=trial.details,
        guarded=guarded or backend.built_in,
        recipe=_recipe(runner, proof, layouts) if alone else None,
        variables=_variables,
        dtype=carrier(case.conv.dtype),
        signs=ast.unparse(quoted(inspect.getsource(signs), {}, case.conv)),
        data=_data(folder, case, proof, earlier, layouts),
        wanted=wanted,
        index=sum(place < proof.index for place in wanted),
        may_refuse=case.may_be_refused,
        slips=[slip.__name__ for slip in SLIPS],
        runs=runs,
        watchdog=round(seconds) if record.verdict in FATAL or runs > 1 else None,
        supervised=record.verdict == "crash" or runs > 1 or bool(preloads),
    )
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    return path


def _recipe(runner: Runner, proof: Proof, layouts: Layouts) -> Recipe:
    request = proof.request
    shapes = {role: layouts.shape(role, array.shape) for role, array in _given(request).items()}
    details: Any = {"operation": request.operation.name, "variant": request.draw.variant}
    details["deterministic"] = request.deterministic
    reply = runner.executor().call("recipe", request.conv, shapes=shapes, **details)
    if not reply.ok:
        raise InputError(f"no script can be written for this case: {reply.text}")
    return read_recipe(reply.facts, request.conv, proof.uses)


def _variables(request: Request, suffix: str = "", as_views: bool = False) -> str:
    def variable(role: str) -> str:
        view, name = request.conv.memory.get(role, "contiguous"), symbol(role) + suffix
        return f"strided({view!r}, {name})" if as_views else name

    roles = request.operation.arguments
    return ", ".join(variable(role) if role in request.draw.arrays else "None" for role in roles)


def _given(request: Request) -> dict[str, Array]:
    given = zip(request.operation.arguments, arguments(request), strict=True)
    return {role: array for role, array in given if array is not None}


def _data(
    folder: Path, case: Case, proof: Proof, earlier: dict[str, Request], layouts: Layouts
) -> list[str]:
    """An assignment for each array. One that has a recipe is built, and the others are given."""
    lines, variables, recipes = [], {}, proof.request.draw.recipes
    for role, array in _given(proof.request).items():
        if role in recipes:
            built = _built(role, recipes[role], array.shape, layouts)
            lines.append(f"{symbol(role)} = {built}  # {layouts.letters(role)}")
        else:
            variables[symbol(role)] = role, layouts.arrange(role, array)
    for suffix, one in earlier.items():
        variables |= {symbol(role) + suffix: (role, array) for role, array in _given(one).items()}
    for name, (role, array) in proof.arrays.items():
        variables[name] = role, layouts.arrange(role, array)
    if proof.samples:
        role, values = proof.samples
        exact = {layouts.position(role, at, case.shape(role)): v for at, v in values.items()}
        lines += [f"shape = {layouts.shape(role, case.shape(role))}", f"exact = {exact}"]
    return [*_spelled_out(folder, variables, layouts), *lines]


def _built(role: str, recipe: Sequence[Sequence[Signs]], shape: Any, layouts: Layouts) -> str:
    calls = [[f"signs{tuple(factor)}" for factor in factors] for factors in recipe]
    axes = [one[0] if len(one) == 1 else f"np.kron({', '.join(one)})" for one in calls]
    canonical, letters = layouts.canonical(role), layouts.letters(role)
    if "M" not in letters:
        return f"outer({', '.join(reorder(axes, canonical, letters))})"
    split = reorder(layouts.shape(role, shape), letters, canonical)
    order = permutation(canonical, letters)
    return f"outer({', '.join(axes)}).reshape{split}.transpose({order}).copy()"


def _allowed(backend: Backend, timeout: float) -> float:
    return timeout * (SLOWDOWN if backend.processor else 1)


def processor_where_right(path: Path, runner: Runner, timeout: float) -> str | None:
    """An emulator can be wrong too, so a script is tried on the other processors."""
    for processor in (name for name in PROCESSORS if name != runner.backend.processor):
        with contextlib.suppress(subprocess.TimeoutExpired):
            backend = runner.backend.on(processor)
            seconds = _allowed(backend, timeout) + 300
            if not _run_python(path, backend, interpreter(backend), seconds).returncode:
                return processor
    return None


def run_script(path: Path, runner: Runner, timeout: float) -> tuple[int | None, str]:
    """The script's exit status, or None if it hung, and the end of what it printed."""
    try:
        seconds = _allowed(runner.backend, timeout) + 300
        if path.suffix == ".c":
            done = run_c_script(path, runner, seconds)
        else:
            done = _run_python(path, runner.backend, runner.python, seconds)
    except subprocess.TimeoutExpired:
        return None, ""
    except OSError as error:
        return 2, str(error)
    report = sanitizer_report(done.stderr)
    lines = report or done.stdout.strip().splitlines() or done.stderr.strip().splitlines()[-3:]
    lines = [without_secrets(line, runner.backend.env)[:200] for line in lines[-20:]]
    return done.returncode, "\n".join(lines)


def _run_python(
    path: Path, backend: Backend, python: str, seconds: float
) -> subprocess.CompletedProcess[str]:
    isolation = [] if python == sys.executable else ["-I"]
    return subprocess.run(
        [python, *isolation, os.path.abspath(path)],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, **backend.env},
        timeout=seconds,
    )


def _spelled_out(
    folder: Path, variables: dict[str, tuple[str, Array]], layouts: Layouts
) -> list[str]:
    """Writes data.npz if they are too long to spell out."""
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
