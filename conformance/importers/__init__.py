"""Turns logs and models into a case file. What cannot be a case is named, never guessed."""

import io
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.importers import onnx_model
from conformance.importers.found import Found
from conformance.importers.logs import read_log
from conformance.report.overview import counted
from conformance.spec.files import writer
from conformance.spec.files.source import read_bytes
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

# The most that a protocol buffer can hold.
_MODEL_BYTES = 2 << 30
_BYPASSED = "note: PyTorch bypasses oneDNN for small layers, so its log misses those"


@dataclass
class Imported:
    entries: list[dict[str, Any]] = field(default_factory=list)
    # Each reason, with the first place that it applies to and how many there are.
    problems: dict[str, tuple[str, int]] = field(default_factory=dict)
    from_onednn: bool = False


def import_cases(path: Path, size: Sequence[int] = ()) -> int:
    """Prints the case file. Exit status 1 says that some convolution is not in it. `size`
    is the input's, for layers that are printed without one."""
    if path.suffix.lower() == ".onnx":
        imported = collect(onnx_model.read(read_bytes(path, str(path), _MODEL_BYTES), str(path)))
    else:
        stream = sys.stdin.buffer if str(path) == "-" else path.open("rb")
        with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="replace") as log:
            imported = collect(read_log(log, size))
    left_out = [
        f"not imported: {where}{f' and {count - 1} more' * (count > 1)}: {reason}"
        for reason, (where, count) in imported.problems.items()
    ]
    left_out = ["".join(c if c.isprintable() else " " for c in line) for line in left_out]
    print(*left_out, sep="\n", end="\n" * bool(left_out), file=sys.stderr)
    if not imported.entries:
        raise InputError(
            f"{path} holds no convolution that can be imported. Expected a model named *.onnx, or "
            "UTF-8 text with a oneDNN log, commands of benchdnn or MIOpen, PyTorch's layers, HLO "
            "or StableHLO"
        )
    text = "".join(f"# {line}\n" for line in left_out) + writer.case_file(imported.entries)
    # A case file is UTF-8, whatever the console's code page.
    sys.stdout.buffer.write(text.encode())
    if imported.from_onednn:
        print(_BYPASSED, file=sys.stderr)
    print(f"imported {counted(len(imported.entries), 'distinct convolution')}", file=sys.stderr)
    return 1 if left_out else 0


def collect(convolutions: Iterable[Found]) -> Imported:
    imported = Imported()
    distinct: dict[str, tuple[Found, dict[str, Any]]] = {}
    for found in convolutions:
        imported.from_onednn |= found.from_onednn
        try:
            if found.problem:
                raise Problem(found.problem)
            case = resolve(found.keys)
        except Problem as problem:
            where, count = imported.problems.get(str(problem), (found.where, 0))
            imported.problems[str(problem)] = where, count + 1
            continue
        # A log shows one layer three times, and its input gradient's line never has the bias.
        layer = resolve(found.keys | {"bias": False}).id if case.bias else case.id
        if layer not in distinct or case.bias:
            distinct[layer] = distinct.get(layer, (found,))[0], case.keys()
    for number, (found, keys) in enumerate(distinct.values(), start=1):
        if not any(map(any, keys["padding"])):
            keys["padding"] = "valid"
        description = ", ".join(filter(None, [f"From {found.where}", found.note]))
        imported.entries.append(
            writer.entry(keys, name=f"{keys['op']}-{number}", description=description)
        )
    return imported
