"""The part of a script that makes the calls: a framework's own, or those of a user's adapter.

It finds each argument in the variable named by its role's symbol, and defines `compute()`, which
returns the wanted results as arrays. A proof may also use `static`, `changed` and `raises`.
"""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass

import conformance
from conformance.checks.base import Proof, Request
from conformance.errors import InputError
from conformance.model.roles import is_wanted, symbol
from conformance.oracle.definition import Array
from conformance.running.runner import Runner
from conformance.running.spawning import working_folder
from conformance.spec.backend import Backend
from conformance.triage import listing
from conformance.worker.views import Placement, place_canonical, stored
from conformance.worker.wire import PROTOCOL

_RAISES = """def raises(function):
    try:
        function()
    except Exception as error:
        print(error)
        return True
    return False"""
_ASK = """def ask(message, arrays):
    described = [a if a is None else {"dtype": a.dtype.name, "shape": a.shape} for a in arrays]
    message["arrays"] = described
    worker.stdin.write(b"@conv " + json.dumps(message).encode() + b"\\n")
    worker.stdin.write(b"".join(a.tobytes() for a in arrays if a is not None))
    worker.stdin.flush()
    for line in worker.stdout:
        if b"@conv " in line:
            reply = {"text": "", "changed": [], "trespasses": [], "arrays": []}
            reply.update(json.loads(line.partition(b"@conv ")[2]))
            reply["arrays"] = [a and np.empty(a["shape"], a["dtype"]) for a in reply["arrays"]]
            for array in reply["arrays"]:
                if array is not None and array.size:
                    worker.stdout.readinto(array.data)
            return SimpleNamespace(**reply)
    sys.exit("FAULT: the program has ended")"""


@dataclass(frozen=True)
class Program:
    preamble: list[str]
    body: str


def framework_program(runner: Runner, proof: Proof, arrays: Mapping[str, Array]) -> Program:
    """`arrays` are the arguments by role, in the adapter's layouts."""
    operation, conv = proof.request.operation, proof.request.conv
    shapes = {role: array.shape for role, array in arrays.items()}
    reply = runner.executor().call(
        "recipe", conv, operation=operation.name, shapes=shapes, variant=proof.request.draw.variant
    )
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
        "Fault": "class Fault(Exception):\n    pass",
        "compute": f"def compute():\n    return [array(result) for result in {run}]",
        "static": "def static():\n    return tuple(static_shape(*tensors[:3]))",
        "changed": "def changed():\n    return any(a is not None and "
        f"not np.array_equal(array(t), a, True) for t, a in zip(tensors, [{given}]))",
    }
    line = f"tensors = [{', '.join(tensors)}]"
    needed = listing.used(listed, f"{line}\ncompute({proof.fault}, {proof.words})")
    return Program(recipe["preamble"], "\n".join([*needed, line]))


def _does_nothing(function: str) -> bool:
    return bool(re.fullmatch(r"def .*:\n    return function(\(\*tensors\))?", function))


def _tensor(name: str, placement: Placement, view: str | None) -> str:
    dense = place_canonical(placement.shape, "contiguous")
    plain = tuple(placement.strides) == dense.strides and not placement.offset
    if not view or 0 in placement.shape or plain:
        return f"convert({name})"
    storage = f"stored({name}, {placement.strides}, {placement.offset}, {placement.size})"
    return re.sub(rf"\b{name}\b", f"convert({storage})", view, count=1)


def adapter_program(backend: Backend, proof: Proof, arrays: Mapping[str, Array]) -> Program:
    operation, conv = proof.request.operation, proof.request.conv
    given = [
        f"strided({conv.memory.get(role, 'contiguous')!r}, {symbol(role)})"
        if role in arrays
        else "None"
        for role in operation.arguments
    ]
    call = f"adapter.{operation.name}(conv, *given)"
    listed = {
        "raises": _RAISES,
        "compute": "def compute():\n"
        f"    returned = {f'[{call}]' if len(operation.results) == 1 else call}\n"
        + _returning(proof.request),
        "static": "def static():\n    return tuple(adapter.output_shape(conv, *given[:3]))",
        "changed": "def changed():\n    return any(a is not None and not "
        f"np.array_equal(t, a, True) for t, a in zip(given, [{_variables(proof.request)}]))",
    }
    lines = [f"conv = {conv!r}", f"given = [{', '.join(given)}]"]
    lines += listing.used(listed, f"compute({proof.fault}, {proof.words})")
    imports = [*_adapter_imports(backend), "from conformance.worker.views import strided"]
    return Program(imports, "\n".join(lines))


def guarded_program(backend: Backend, proof: Proof, earlier: Mapping[str, Request]) -> Program:
    """Calls as a worker does, between guard bands and on poisoned memory. The earlier requests
    come first, each under the suffix of its variables."""
    request = proof.request
    lines = [
        f"answer(adapter, {first.operation.name!r}, {first.conv!r}, [{_variables(first, suffix)}])"
        for suffix, first in earlier.items()
    ]
    lines += [f"conv = {request.conv!r}", f"given = [{_variables(request)}]"]
    variant = f", variant={request.draw.variant}" if request.draw.variant else ""
    listed = {
        "raises": _RAISES,
        "compute": "def compute():\n    global reply\n"
        f"    reply = answer(adapter, {request.operation.name!r}, conv, given{variant})\n"
        "    if not reply.ok:\n        raise RuntimeError(reply.text)\n"
        "    returned = reply.arrays\n" + _returning(request),
        "static": "def static():\n    return tuple(adapter.output_shape(conv, *given[:3]))",
        "changed": "def changed():\n    return reply.changed",
    }
    lines += listing.used(listed, f"compute({proof.fault}, {proof.words})")
    imports = [*_adapter_imports(backend), "from conformance.worker.service import answer"]
    return Program(imports, "\n".join(lines))


def command_program(backend: Backend, proof: Proof, earlier: Mapping[str, Request]) -> Program:
    """Starts the backend's program, and speaks the protocol to it."""
    request, folder = proof.request, working_folder(backend)
    start = {"request": "start", "protocol": PROTOCOL, "options": dict(backend.options)}
    where = f", cwd={str(folder)!r}" if folder else ""
    preamble = [
        "import json, subprocess",
        f"worker = subprocess.Popen({list(backend.command)!r}{where}, stdin=-1, stdout=-1)",
        _ASK,
        f"ask({start!r}, [])",
    ]

    def asking(one: Request, name: str, suffix: str = "") -> str:
        message = {"request": name, "conv": vars(one.conv)}
        return f"ask({message!r}, [{_variables(one, suffix)}])"

    lines = [asking(first, first.operation.name, suffix) for suffix, first in earlier.items()]
    listed = {
        "raises": _RAISES,
        "compute": "def compute():\n    global reply\n"
        f"    reply = {asking(request, request.operation.name)}\n"
        '    if reply.status != "ok":\n        raise RuntimeError(reply.text)\n'
        "    returned = reply.arrays\n" + _returning(request),
        "static": f"def static():\n    return tuple({asking(request, 'output_shape')}.shape)",
        "changed": "def changed():\n    return reply.changed",
    }
    lines += listing.used(listed, f"compute({proof.fault}, {proof.words})")
    return Program(["from types import SimpleNamespace", *preamble], "\n".join(lines))


def _variables(request: Request, suffix: str = "") -> str:
    roles, drawn = request.operation.arguments, request.draw.arrays
    return ", ".join(symbol(role) + suffix if role in drawn else "None" for role in roles)


def _returning(request: Request) -> str:
    results = enumerate(request.operation.results)
    wanted = [place for place, role in results if is_wanted(role, request.conv)]
    return (
        "    # None stands for zeros.\n"
        '    return [np.zeros_like(expected, dtype) if returned[n] is None and "expected" in '
        f"globals() else np.asarray(returned[n]) for n in {wanted}]"
    )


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
    lines.append("from conformance import Conv")
    if source.endswith(".py"):
        lines += ["import runpy", f"sys.path.append(os.path.dirname({source!r}))"]
        found = f"runpy.run_path({source!r})[{name!r}]"
    else:
        lines.append("import importlib")
        if not backend.bundled:
            lines.append(f"sys.path.append({str(backend.folder)!r})")
        found = f"getattr(importlib.import_module({source!r}), {name!r})"
    return [*lines, f"adapter = {found}({dict(backend.options)!r})"]
