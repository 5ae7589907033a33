"""`capture`: collects each distinct convolution that a program calls, as a case."""

import contextlib
import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.judging.message import printable
from conformance.report.outputs import replace_file, require_replaceable
from conformance.spec import spelling, writer
from conformance.spec.case import Case
from conformance.spec.loader import plain_name
from conformance.spec.resolve import resolve
from conformance.spec.source import Problem

MARK = "# Written by conv-conformance capture"
_FRAMEWORKS = ("torch", "jax", "keras")


class Unstatable(Exception):
    """No case can say what this call computes."""


class Captured:
    """What has been seen. Iterating gives the cases, so it can go to `assert_conforms`."""

    def __init__(self, out: Path | None = None) -> None:
        # Each distinct convolution as a mapping of case keys, named after its first layer.
        self.cases: list[dict[str, Any]] = []
        # A sentence for each call that no case can state.
        self.left_out: list[str] = []
        self._out = out
        self._calls: set[str] = set()
        self._ids: set[str] = set()
        # While a Keras layer runs, the framework under it makes the same call again.
        self._muted = 0

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.cases)

    def __len__(self) -> int:
        return len(self.cases)

    def _add(self, name: str, keys: Callable[[], dict[str, Any]]) -> None:
        if self._muted:
            return
        name = plain_name(" ".join(printable(name).split()))[:180]
        try:
            given = keys()
            if repr(given) in self._calls:
                return
            case, note = _within_limits(given)
        except (Problem, Unstatable) as reason:
            if (line := f"{name}: {reason}") not in self.left_out:
                self.left_out.append(line)
                self._write()
            return
        self._calls.add(repr(given))
        if case.id not in self._ids:
            self._ids.add(case.id)
            self.cases.append(writer.entry(case.keys(), name=self._unused(name), description=note))
            self._write()

    def _unused(self, name: str) -> str:
        taken = {case["name"] for case in self.cases}
        numbered = (f"{name}-{number}" for number in range(2, len(taken) + 3))
        return next(one for one in (name, *numbered) if one not in taken)

    def _write(self) -> None:
        """After each new case, as the program may yet crash."""
        if self._out and self.cases:
            notes = [MARK, *(f"# not stated: {' '.join(line.split())}" for line in self.left_out)]
            replace_file(self._out, ["\n".join([*notes, writer.case_file(self.cases)]).encode()])


def _within_limits(keys: dict[str, Any]) -> tuple[Case, str]:
    """The case, with as much of its batch as a case may have, and a note if that is not all."""
    keys = spelling.keys(keys)
    if isinstance(keys["padding"], list) and not any(map(any, keys["padding"])):
        keys["padding"] = "valid"
    batch = keys["batch"]
    while True:
        try:
            case = resolve(keys | {"batch": batch})
            return case, "" if batch == keys["batch"] else f"The batch was {keys['batch']}."
        except Problem as problem:
            if batch <= 1 or "over the limit" not in str(problem):
                raise
            batch //= 2


@contextlib.contextmanager
def capture(out: str | os.PathLike[str] | None = None) -> Iterator[Captured]:
    """Collect the convolutions that PyTorch, JAX and Keras run in the block. `out` names a case
    file to write them to."""
    path = Path(out).absolute() if out else None
    if path:
        require_replaceable(path, "a capture", lambda start: start.startswith(MARK.encode()))
    seen = Captured(path)
    with contextlib.ExitStack() as stack:

        def hook(framework: str) -> None:
            importlib.import_module(f"conformance.testing.{framework}_hooks").install(seen, stack)

        # A program may choose a device or a Keras backend before its import, so we import none.
        finder = _AfterImport([name for name in _FRAMEWORKS if name not in sys.modules], hook)
        sys.meta_path.insert(0, finder)
        stack.callback(sys.meta_path.remove, finder)
        for framework in _FRAMEWORKS:
            if framework in sys.modules:
                hook(framework)
        yield seen


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, names: list[str], then: Callable[[str], None]) -> None:
        self._names = names
        self._then = then

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in self._names:
            return None
        self._names.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._names.append(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                self._then(name)

            spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec
