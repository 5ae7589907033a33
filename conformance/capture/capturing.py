"""`capture`: collects each distinct convolution that a program calls, as a case."""

import contextlib
import importlib.abc
import importlib.machinery
import importlib.util
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.capture.children import watch_children
from conformance.capture.hooks import (
    FRAMEWORKS,
    Keys,
    Meeting,
    Source,
    Unstatable,
    Watcher,
    hooks_of,
)
from conformance.oracle.draws import RANDOM_KINDS
from conformance.report.messages import printable
from conformance.report.outputs import replace_file, require_replaceable
from conformance.running.notices import notice
from conformance.spec import spelling
from conformance.spec.case import OPTIONAL_ACTIVATION, Case
from conformance.spec.files import writer
from conformance.spec.files.loader import plain_name
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve
from conformance.spec.size_limits import TooLarge

MARK = "# Written by conv-conformance capture"
NOTHING = "capture saw no convolution of PyTorch, JAX, TensorFlow or Keras that is a case"


@dataclass
class Captured(Sequence[dict[str, Any]]):
    """What has been seen. It is a sequence of the cases, so it can go to `assert_conforms`."""

    # Each distinct convolution as a mapping of case keys, named after its first layer.
    cases: list[dict[str, Any]] = field(default_factory=list)
    # A sentence for each call that no case can state, and for what could not be seen.
    left_out: list[str] = field(default_factory=list)
    # Internal: who first called each case, and each layer's name with the inputs that it met.
    sources: list[Source] = field(default_factory=list, repr=False, compare=False)
    meetings: list[tuple[str, Meeting]] = field(default_factory=list, repr=False, compare=False)

    def __getitem__(self, index: Any) -> Any:
        """By position, by slice or by name."""
        if isinstance(index, str):
            return {case["name"]: case for case in self.cases}[index]
        return self.cases[index]

    def __len__(self) -> int:
        return len(self.cases)


class _Collector(Watcher):
    """Only the `owner` process keeps findings. Its children leave theirs in the folder."""

    def __init__(
        self, folder: str, owner: int | None = None, out: Path | None = None, layers: bool = False
    ) -> None:
        """With `layers`, it keeps the layers that it sees, and so keeps them alive."""
        super().__init__()
        self._keeps_layers = layers
        self._met: set[object] = set()
        self.seen = Captured()
        self._folder, self._owner, self._out = Path(folder), owner, out
        self._calls: set[str] = set()
        self._ids: set[str] = set()
        self._lock = threading.Lock()

    def called(self, name: str, keys: Keys, source: Source) -> None:
        if self.is_muted:
            return
        name = _plain(name)
        try:
            given = keys()
            if repr(given) in self._calls:
                return
            case, note = within_limits(given)
        except (Problem, Unstatable) as reason:
            self._found({"left_out": f"{name}: {reason}"})
            return
        self._calls.add(repr(given))
        tags = [OPTIONAL_ACTIVATION] * bool(case.conv.activation)
        entry = writer.entry(case.keys(), name=name, description=note, tags=tags)
        layer = source.layer if self._keeps_layers else None
        self._found({"id": case.id, "case": entry, "source": source[:2]}, layer)

    def met(self, name: Callable[[], str], meeting: Meeting) -> None:
        key = id(meeting.source.layer), meeting.source.device, *meeting[1:]
        if self._keeps_layers and key not in self._met:
            self._met.add(key)
            self.seen.meetings.append((_plain(name()), meeting))

    def cannot_see(self, what: str) -> None:
        self._found({"left_out": f"not seen: {what}"})

    def _found(self, finding: dict[str, Any], layer: Any = None) -> None:
        if os.getpid() != self._owner:
            # The capture may have ended, and its folder with it.
            with contextlib.suppress(OSError), (self._folder / str(os.getpid())).open("a") as file:
                print(json.dumps(finding), file=file)
            return
        with self._lock:
            if "case" in finding and finding["id"] not in self._ids:
                self._ids.add(finding["id"])
                name = self._unused(finding["case"]["name"])
                self.seen.cases.append(finding["case"] | {"name": name})
                self.seen.sources.append(Source(*finding["source"])._replace(layer=layer))
                self._write()
            elif "left_out" in finding and finding["left_out"] not in self.seen.left_out:
                self.seen.left_out.append(finding["left_out"])
                self._write()

    def finish(self) -> None:
        """Take in what the children found, and tell the user what is missing."""
        if os.getpid() != self._owner:
            return
        for path in sorted(self._folder.iterdir()):
            for line in path.read_text().split("\n")[:-1]:
                self._found(json.loads(line))
            if self._keeps_layers:
                self.cannot_see("the layers' own code in child processes, only their calls")
        shutil.rmtree(self._folder, ignore_errors=True)
        if self._keeps_layers:
            # The check of the layers says what was left out.
            return
        for line in self.seen.left_out:
            notice(f"capture left out {line}")
        if not self.seen.cases:
            notice(NOTHING + (f", so it did not write {self._out}" if self._out else ""))

    def _unused(self, name: str) -> str:
        taken = {case["name"] for case in self.seen.cases}
        numbered = (f"{name}-{number}" for number in range(2, len(taken) + 3))
        return next(one for one in (name, *numbered) if one not in taken)

    def _write(self) -> None:
        """After each new case, as the program may yet crash."""
        if self._out and self.seen.cases:
            notes = [f"# left out: {' '.join(line.split())}" for line in self.seen.left_out]
            text = "\n".join([MARK, *notes, writer.case_file(self.seen.cases)])
            replace_file(self._out, [text.encode()])


def _plain(name: str) -> str:
    return plain_name(" ".join(printable(name).split()))[:180]


def within_limits(keys: dict[str, Any]) -> tuple[Case, str]:
    """The case, with as much of its batch as a case may have, and a note if that is not all."""
    keys = spelling.keys(keys)
    if isinstance(keys["padding"], list) and not any(map(any, keys["padding"])):
        keys["padding"] = "valid"
    batch = keys["batch"]
    while True:
        try:
            # Separable data would take the whole batch, but it needs gigabytes.
            case = resolve(keys | {"batch": batch, "data": list(RANDOM_KINDS)})
            return case, "" if batch == keys["batch"] else f"The batch was {keys['batch']}."
        except TooLarge:
            if batch <= 1:
                raise
            batch //= 2


def capture(
    out: str | os.PathLike[str] | None = None,
) -> contextlib.AbstractContextManager[Captured]:
    """Collect the convolutions that PyTorch, JAX, TensorFlow and Keras run in the block, in any
    thread or child process. `out` names a case file to write them to."""
    return capturing(out, layers=False)


@contextlib.contextmanager
def capturing(out: str | os.PathLike[str] | None, layers: bool) -> Iterator[Captured]:
    path = Path(out).absolute() if out else None
    if path:
        require_replaceable(path, "a capture", lambda start: start.startswith(MARK.encode()))
    folder = tempfile.mkdtemp(prefix="conv-conformance-")
    collector = _Collector(folder, os.getpid(), path, layers)
    with contextlib.ExitStack() as stack:
        stack.callback(collector.finish)
        _watch(collector, folder, stack)
        yield collector.seen


# In a spawned child, the hooks stay to its end.
_LASTING = contextlib.ExitStack()


def _capture_in_child(folder: str) -> None:
    _watch(_Collector(folder), folder, _LASTING)


def _watch(collector: _Collector, folder: str, stack: contextlib.ExitStack) -> None:
    def hook(framework: str) -> None:
        for name in "watch_kernels", "watch_program":
            if watch := getattr(hooks_of(framework), name, None):
                watch(collector, stack)

    watch_children(collector, stack, _capture_in_child, folder)
    # A program may choose a device or a Keras backend before its import, so we import none.
    present = [name for name in FRAMEWORKS if name in sys.modules]
    finder = _AfterImport([name for name in FRAMEWORKS if name not in present], hook)
    sys.meta_path.insert(0, finder)
    stack.callback(sys.meta_path.remove, finder)
    for framework in present:
        hook(framework)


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
