"""The part of a script that makes the calls: a framework's own, or those of a user's adapter.

It finds each argument in the variable named by its role's symbol, and defines `compute()`, which
returns the wanted results as arrays. A proof may also use `static`, `changed` and `raises`.
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass

import conformance
from conformance.checks.base import Proof
from conformance.errors import InputError
from conformance.model.roles import is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.running.runner import Runner
from conformance.spec.backend import Backend
from conformance.triage import listing
from conformance.worker.views import Placement, place_canonical, stored

_RAISES = """def raises(function):
    try:
        function()
    except Exception as error:
        print(error)
        return True
    return False"""


@dataclass(frozen=True)
class Program:
    preamble: list[str]
    body: str


def framework_program(runner: Runner, proof: Proof, arrays: Mapping[str, Array]) -> Program:
    """`arrays` are the arguments by role, in the adapter's layouts."""
    operation, conv = proof.request.operation, proof.request.conv
    shapes = {role: array.shape for role, array in arrays.items()}
    reply = runner.executor().call("recipe", conv, operation=operation.name, shapes=shapes)
    if not reply.ok:
        raise InputError(f"no script can be written for this case: {reply.text}")
    recipe = reply.facts
    sources = {**recipe["sources"], stored.__name__: inspect.getsource(stored)}
    listed = listing.functions(sources, recipe["values"], conv)
    tensors = []
    for role in operation.arguments:
        if role in arrays:
            placement = Placement(*recipe["placements"][role])
            tensors.append(_tensor(symbol(role), placement, recipe["views"].get(role)))
        else:
            tensors.append("None")
    step = f"{operation.name}_step"
    if not _does_nothing(listed["compiled"]):
        step = f"compiled({step})"
    run = f"{step}(*tensors)" if _does_nothing(listed["execute"]) else f"execute({step}, tensors)"
    given = ", ".join(symbol(role) if role in arrays else "None" for role in operation.arguments)
    listed |= {
        "raises": _RAISES,
        "compute": f"def compute():\n    return [array(result) for result in {run}]",
        "static": "def static():\n    return tuple(static_shape(*tensors[:3]))",
        "changed": "def changed():\n    return any(a is not None and "
        f"not np.array_equal(array(t), a) for t, a in zip(tensors, [{given}]))",
    }
    line = f"tensors = [{', '.join(tensors)}]"
    needed = listing.used(listed, f"{line}\ncompute({proof.fault}, {proof.words})")
    return Program(recipe["preamble"], "\n".join([*needed, line]))


def _does_nothing(function: str) -> bool:
    return bool(re.fullmatch(r"def .*:\n    return function(\(\*tensors\))?", function))


def _tensor(name: str, placement: Placement, view: str | None) -> str:
    dense = place_canonical(placement.shape, "contiguous")
    if not view or 0 in placement.shape or tuple(placement.strides) == dense.strides:
        return f"convert({name})"
    storage = f"stored({name}, {placement.strides}, {placement.offset}, {placement.size})"
    return re.sub(rf"\b{name}\b", f"convert({storage})", view, count=1)


def adapter_program(backend: Backend, proof: Proof, arrays: Mapping[str, Array]) -> Program:
    operation, conv = proof.request.operation, proof.request.conv
    preamble = _adapter_imports(backend)
    fields = ", ".join(f"{key}={value!r}" for key, value in vars(conv).items())
    given = [
        f"strided({conv.memory.get(role, 'contiguous')!r}, {symbol(role)})"
        if role in arrays
        else "None"
        for role in operation.arguments
    ]
    wanted = [place for place, role in enumerate(operation.results) if is_wanted(role, conv)]
    call = f"adapter.{operation.name}(conv, *given)"
    originals = ", ".join(symbol(r) if r in arrays else "None" for r in operation.arguments)
    listed = {
        "raises": _RAISES,
        "compute": "def compute():\n"
        f"    returned = {f'[{call}]' if len(operation.results) == 1 else call}\n"
        "    # None stands for zeros.\n"
        f'    return [np.zeros_like(expected, dtype) if returned[n] is None and "expected" in '
        f"globals() else np.asarray(returned[n]) for n in {wanted}]",
        "static": "def static():\n    return tuple(adapter.output_shape(conv, *given[:3]))",
        "changed": f"def changed():\n    return not all(map(np.array_equal, given, [{originals}]))",
    }
    lines = [f"conv = Conv({fields})", f"given = [{', '.join(given)}]"]
    lines += listing.used(listed, f"compute({proof.fault}, {proof.words})")
    return Program(preamble, "\n".join(lines))


def _adapter_imports(backend: Backend) -> list[str]:
    lines = []
    if backend.requires or backend.python:
        lines += [
            "import importlib.util  # that interpreter does not have conv-conformance installed",
            f"package = {conformance.__file__!r}",
            "spec = importlib.util.spec_from_file_location('conformance', package)",
            "sys.modules['conformance'] = importlib.util.module_from_spec(spec)",
            "spec.loader.exec_module(sys.modules['conformance'])",
        ]
    if "PYTHONPATH" in backend.env:
        lines.append("sys.path += os.environ['PYTHONPATH'].split(os.pathsep)")
    source, _, name = backend.adapter.rpartition(":")
    lines += ["from conformance import Conv", "from conformance.worker.views import strided"]
    if source.endswith(".py"):
        lines += ["import runpy", f"sys.path.append(os.path.dirname({source!r}))"]
        found = f"runpy.run_path({source!r})[{name!r}]"
    else:
        lines += ["import importlib", f"sys.path.append({str(backend.folder)!r})"]
        found = f"getattr(importlib.import_module({source!r}), {name!r})"
    return [*lines, f"adapter = {found}({dict(backend.options)!r})"]
