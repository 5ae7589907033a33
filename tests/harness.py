"""Ways to run the product from a test: in this process, or as a user would."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.checks.registry import REGISTRY
from conformance.config.configuration import load_config
from conformance.config.offer import Offer
from conformance.generation.selection import usual_cases
from conformance.judging.tolerance import PLAIN
from conformance.running.processes.in_process import InProcess
from conformance.running.trials.answers import solve
from conformance.running.trials.data import data_for
from conformance.running.trials.trial import Trial
from conformance.spec import spelling
from conformance.spec.conditions import read_scope
from conformance.spec.resolve import resolve

ROOT = Path(__file__).parents[1]
TESTS = ROOT / "tests"
REFERENCE = f"{TESTS / 'kernels/right/reference.py'}:Reference"
BUILT_IN = load_config()
ORDINARY = {"batch": 2, "in_channels": 3, "out_channels": 4, "input": [7, 6], "kernel": [3, 2]}
PLAIN_CHECKS = [
    name for name, check in REGISTRY.items() if not check.neighbour and name != "grad_parameters"
]


def planted(name):
    return f"{TESTS / 'kernels/faulty/planted.py'}:{name}"


def make_case(**keys):
    return resolve(spelling.keys(keys))


def try_case(adapter, case, declared=PLAIN, solution=None):
    executor = InProcess(adapter)
    solver = (lambda *_: solution) if solution else solve
    return Trial(case, data_for(case, declared, executor.info, solver), executor).run()


def verdicts(trial):
    """Every case has `bounds`, so that is listed only where it does not pass."""
    found = {name: check.verdict for name, check in trial.checks.items()}
    return {name: v for name, v in found.items() if (name, v) != ("bounds", "pass")}


def failing(trial):
    return {name for name, verdict in verdicts(trial).items() if verdict != "pass"}


def backend_params(*names, slow=()):
    """Each skips, visibly, where its package is absent."""
    marks = {name: [needs(*BUILT_IN.backend(name).modules)] for name in names}
    for name in slow:
        marks[name].append(pytest.mark.slow)
    return [pytest.param(name, marks=marks[name]) for name in names]


def needs(*modules):
    absent = [module for module in modules if not importlib.util.find_spec(module)]
    return pytest.mark.skipif(bool(absent), reason=f"{', '.join(absent)} is not installed")


def write_cases(path, *cases):
    path.write_text(json.dumps({"cases": list(cases)}, ensure_ascii=False), encoding="utf-8")
    return path


def python(*arguments, cwd, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options
    )
    done.output = done.stdout + done.stderr
    return done


def cli(*arguments, cwd, **options):
    return python("-m", "conformance", *arguments, cwd=cwd, **options)


def records(folder, kind="result"):
    lines = (folder / "results.jsonl").read_text(encoding="utf-8").split("\n")[:-1]
    return [record for record in map(json.loads, lines) if record["type"] == kind]


def offer_of(written, **more):
    scope = read_scope(written) if written else None
    return Offer(scope, scope, **more)


def selected(offer, length="default"):
    """The cases of a default or a quick run."""
    return usual_cases(offer, length == "quick")
