"""Writes repro.c: the failing call of a C library, between guard pages, with the exact answer."""

import math
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from conformance.checks.base import Request
from conformance.judging.compare import Comparison
from conformance.judging.switches import published
from conformance.model.dtypes import DTYPES, encoded
from conformance.model.layouts import Layouts, reorder
from conformance.model.problem import activation_fields, problem_fields
from conformance.model.roles import base, is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.report.messages import case_line
from conformance.running import memory
from conformance.running.processes.sanitizers import sanitizer_env
from conformance.running.runner import Runner
from conformance.running.trials.requests import arguments
from conformance.running.trials.trial import Trial
from conformance.triage.rendering import TEMPLATES


@dataclass(frozen=True)
class _Call:
    function: str
    problem: str
    data: list[str]
    arguments: list[str]


def write_c_script(
    folder: Path,
    runner: Runner,
    trial: Trial,
    check: str,
    requests: list[Request],
    runs: int,
    timeout: float,
) -> Path:
    """The last of the requests is the one that goes wrong."""
    request = requests[-1]
    case, library, dtype = trial.case, runner.backend.library, trial.case.conv.dtype
    assert library and trial.layouts
    evidence = trial.evidence.get(check)
    role = evidence.role if evidence else request.operation.results[0]
    exact = _samples(evidence, trial.layouts) if evidence else []
    calls = [_call(runner, one) for one in requests]
    shown = _switches(runner) | published(runner.backend.env)
    switches = [f"{name}={shlex.quote(value)}" for name, value in shown.items()]
    build = shlex.join(_build("repro.c", library, "repro"))
    text = TEMPLATES.get_template("repro.c.j2").render(
        title=f"{check} on {case_line(case.keys())}",
        command=" ".join([build, "&&", *switches, "./repro"]),
        calls=calls,
        buffers=7 * (len(calls) + 1),
        alignment=runner.backend.options.get("alignment", 1),
        dtype=dtype,
        element=DTYPES[dtype].c_type,
        separable=bool(request.draw.recipes),
        ones=_literals(np.array([1.0, -1.0]), dtype),
        exact=[
            "{" + f"{at}, {_number(value)}, {_number(bound)}" + "}" for at, value, bound in exact
        ],
        role=role,
        place=request.operation.results.index(role),
        must_refuse=case.expect == "rejected",
        may_refuse=case.may_be_refused,
        repeated=check == "repeatable",
        runs=runs,
        seconds=math.ceil(timeout * memory.timeouts(case)),
    )
    path = folder / "repro.c"
    path.write_text(text, encoding="utf-8")
    return path


def _switches(runner: Runner) -> dict[str, str]:
    return sanitizer_env(runner.backend.library or "") | dict(runner.backend.env)


def _build(source: str, library: str, program: str) -> list[str]:
    # A library that has a soname is looked for under that name.
    found = f"-Wl,-rpath,{os.path.dirname(library)}"
    # Only GNU's linker looks for what the library itself lacks, and only it has this flag.
    found += ",--allow-shlib-undefined" * (sys.platform == "linux")
    return ["cc", "-O1", source, library, found, "-o", program]


def _samples(evidence: Comparison, layouts: Layouts) -> list[tuple[int, float, float]]:
    """Each with its place in the buffer."""
    role, shape = evidence.role, evidence.expected.shape
    written = layouts.shape(role, shape)
    return [
        (int(np.ravel_multi_index(layouts.position(role, index, shape), written)), *found)
        for index, found in evidence.samples().items()
    ]


def _call(runner: Runner, request: Request) -> _Call:
    conv, operation, drawn = request.conv, request.operation, request.draw.arrays
    layouts = Layouts(conv, *runner.executor().call("describe", conv).facts["layouts"])
    recipes, itemsize = request.draw.recipes, DTYPES[conv.dtype].itemsize
    given = dict(zip(operation.arguments, arguments(request), strict=True))
    told = runner.executor().call("recipe", conv, operation=operation.name, shapes={})
    function, data, passed = told.facts["function"], [], []
    if function.endswith("_activated"):
        kind, parameters = activation_fields(conv).values()
        fields = [str(kind), _braced(map(str, parameters))]
        data = [f"static const conv_activation activation = {_braced(fields)};"]
        passed = ["&activation"]
    for role in operation.arguments:
        if role == "bias" and function == "conv_backward":
            continue
        if role not in drawn:
            passed.append("NULL")
            continue
        if role in recipes:
            axes = reorder(recipes[role], layouts.canonical(role), layouts.letters(role))
            vectors = [_braced(map(str, vector)) for axis in axes for vector in axis]
            declared, values = "vector", [*vectors, "{0, 0, 0}"]
        else:
            array = given[role]
            assert array is not None
            declared, values = (
                DTYPES[conv.dtype].c_type,
                _literals(layouts.arrange(role, array), conv.dtype),
            )
        comment = f"/* {layouts.letters(role)} */"
        data.append(
            f"static const {declared} {symbol(role)}[] {comment} = {_braced(values or ['0'])};"
        )
        passed.append(f'operand("the {role}", {symbol(role)}, {drawn[role].size * itemsize})')
    for place, role in enumerate(operation.results):
        if is_wanted(role, conv):
            size = drawn["cotangent" if role == "output" else base(role)].size * itemsize
            passed.append(f'results[{place}] = buffer("the {role}", {size})')
        else:
            passed.append("NULL")
    fields = [
        f".{name} = {_braced(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in problem_fields(conv).items()
    ]
    return _Call(function, ", ".join(fields), data, passed)


def _braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _literals(array: Array, dtype: str) -> list[str]:
    if DTYPES[dtype].c_type == "uint16_t":
        return [f"{bits:#06x}" for bits in encoded(array, dtype).view(np.uint16).ravel().tolist()]
    return list(map(_number, array.ravel().tolist()))


def _number(value: float) -> str:
    text = repr(float(value)).removesuffix(".0")
    return text.replace("nan", "NAN").replace("inf", "INFINITY")


def run_c_script(path: Path, runner: Runner, seconds: float) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        program = os.path.join(folder, "repro")
        steps = [
            (_build(os.path.abspath(path), runner.backend.library or "", program), {}),
            ([program], _switches(runner)),
        ]
        for command, switches in steps:
            done = subprocess.run(
                command,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                env=os.environ | switches,
                timeout=seconds,
            )
            if done.returncode:
                break
    # The compiler's status of 1 must not read as the fault.
    done.returncode = 2 if command[0] == "cc" else done.returncode
    return done
