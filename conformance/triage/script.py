"""Writes repro.py: one failing draw, the framework's own calls, and the exact answer."""

import math
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

import conformance
from conformance.judging.compare import Comparison
from conformance.judging.message import case_line
from conformance.judging.records import BackendRecord
from conformance.judging.verdicts import FATAL
from conformance.layouts import Layouts, canonical_letters
from conformance.oracle.definition import Array
from conformance.oracle.dtypes import carrier
from conformance.oracle.tolerance import tolerance
from conformance.oracle.truth import solve
from conformance.report.markdown import code_block, code_span, markdown_text
from conformance.running.runner import Runner, declared_arithmetic
from conformance.running.trial import Trial
from conformance.spec.case import GRADIENT_CHECKS, ROLES, plain_numbers
from conformance.spec.config import Backend
from conformance.worker.methods import ARGUMENTS, DRAW, SLIPS, SYMBOLS
from conformance.worker.views import FILLER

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
    folder: Path,
    trial: Trial,
    check: str,
    backend: Backend,
    about: BackendRecord,
    runs: int,
    timeout: float,
) -> Path:
    """The script exits 1 while `check` goes wrong on the trial's case, and 0 once it is right."""
    case, conv = trial.case, trial.case.conv
    recipe = trial.recipe if backend.bundled else None
    letters = canonical_letters(conv.rank, conv.transposed)
    layouts = Layouts(conv, *((recipe.layout, recipe.kernel_layout) if recipe else letters))
    mode, verdict = _mode(trial, check), trial.checks[check].verdict
    comparison = trial.evidence.get(check) or _any_draw(trial, check, backend)
    draw = dict(zip(DRAW, comparison.truth.draw.arrays, strict=True))
    step = _step(check, conv.wrt)
    arrays = {
        SYMBOLS[role]: layouts.arrange(role, array)
        for role in ARGUMENTS[step]
        if (array := draw[role]) is not None
    }
    bound: Any = 0
    if mode == "values":
        role = ROLES[comparison.name]
        arrays["expected"], bound = layouts.arrange(role, comparison.expected), comparison.bound
        if np.size(bound) and np.ptp(bound):
            arrays["bound"] = layouts.arrange(role, bound)
        bound = float(np.max(bound, initial=0))
    inline = sum(array.size for array in arrays.values() if not _constant(array)) <= _INLINE
    if not inline:
        np.savez_compressed(folder / "data.npz", allow_pickle=False, **arrays)
    threads = {"OMP_NUM_THREADS": str(about.threads)} if about.threads else {}
    text = TEMPLATES.get_template(f"{recipe.script if recipe else 'adapter'}.py.j2").render(
        title=f"{check} on {case_line(case.keys())}",
        env=threads | about.env,
        conv=conv,
        fields=vars(conv),
        backend=backend,
        options=dict(backend.options),
        package_file=conformance.__file__,
        threads=about.threads,
        calls=recipe.calls if recipe else {},
        facts=recipe.facts if recipe else {},
        layouts=layouts,
        arrays={
            name: _literal(name, array, carrier(conv.dtype), inline)
            for name, array in arrays.items()
        },
        inline=inline,
        operands=[name for name in "xwb" if name in arrays],
        wrt=[SYMBOLS[role] for role in conv.wrt],
        step=step,
        mode=mode,
        name=comparison.name,
        index=_index(comparison.name, conv.wrt),
        bound="bound" if "bound" in arrays else repr(bound),
        shape=layouts.shape("output", case.shape("output")),
        may_refuse=case.may_be_refused,
        slips=[slip.__name__ for slip in SLIPS],
        runs=runs,
        watchdog=math.ceil(timeout + 30) if verdict in FATAL or runs > 1 else None,
        filler=FILLER,
        supervised=verdict == "crash" or runs > 1,
    )
    path = folder / "repro.py"
    path.write_text(text, encoding="utf-8")
    return path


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


def _step(check: str, wrt: Sequence[str]) -> str:
    """The adapter's method that the script stands for."""
    if check in ("shape", "output") or not wrt:
        return "forward"
    return check if check in ARGUMENTS else "backward"


def _mode(trial: Trial, check: str) -> str:
    """What the script must establish for the fault to be gone."""
    kind = trial.checks[check].kind
    if trial.case.expect == "rejected":
        return "rejected"
    if check == "repeatable" or kind in ("changed", "static"):
        return kind if kind in ("changed", "static") else "repeatable"
    if check in ("shape", "output") and trial.case.empty:
        return "empty"
    return "shape" if check == "shape" else "values"


def _any_draw(trial: Trial, check: str, backend: Backend) -> Comparison:
    """For a failure that no one draw is known to cause. Bits are only unstable on real values."""
    case = trial.case
    truth = solve(case).truths[-1 if check == "repeatable" else 0]
    name = next((n for n in truth.values if n.partition(".")[0] == check), "output")
    bound = tolerance(case, truth, name, declared_arithmetic(backend, case))
    return Comparison(case, name, truth, truth.values.get(name, np.zeros(0)), None, bound)


def _index(name: str, wrt: Sequence[str]) -> int:
    """Where a result stands among those that its step returns."""
    if name in GRADIENT_CHECKS:
        return wrt.index(name.removeprefix("grad_"))
    return {"second_order.kernel": 1, "second_order.cotangent": 2}.get(name, 0)


def _constant(array: Array) -> bool:
    return array.size > 4 and not np.ptp(array)


def _literal(name: str, array: Array, dtype: str, inline: bool) -> str:
    dtype = "float64" if name in ("expected", "bound") else dtype
    if not inline:
        return f'data["{name}"].astype("{dtype}", order="C")'
    if _constant(array):
        return f'np.full({array.shape}, {plain_numbers(array.flat[:1])[0]}, "{dtype}")'
    return f'np.array({plain_numbers(array)}, "{dtype}").reshape{array.shape}'.replace(",)", ")")
