"""Follows a capture into the processes that the program starts, or says that it cannot."""

import contextlib
import multiprocessing
import os
import re
import shlex
import subprocess
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any
from unittest import mock

from conformance.capture.hooks import Watcher
from conformance.capture.hooks.callers import frames, package

_MAY_CONVOLVE = re.compile(r"\b(python[\d.]*|torchrun|accelerate|deepspeed|mpirun|srun)\b|\.py\b")
# These start interpreters for work of their own, such as compiling.
_LIBRARIES = {"torch", "jax", "tensorflow", "keras", "numpy", "triton"}


class _OnArrival:
    """A spawned child unpickles its `Process`, and with it this, which calls the function there."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


def watch_children(
    watcher: Watcher, stack: contextlib.ExitStack, in_child: Callable[[str], object], folder: str
) -> None:
    """A forked child keeps the hooks. One that multiprocessing spawns calls `in_child(folder)`."""
    start, popen, system = BaseProcess.start, subprocess.Popen.__init__, os.system

    def started(process: BaseProcess) -> None:
        vars(process)["conv_conformance"] = _OnArrival(in_child, folder)
        start(process)

    def note(command: Any) -> None:
        words = [command] if isinstance(command, str | bytes | os.PathLike) else command
        found = _MAY_CONVOLVE.search(shlex.join(map(os.fsdecode, words)))
        caller = next(
            package(f) for f in frames() if package(f) not in ("conformance", "subprocess")
        )
        if found and caller not in _LIBRARIES:
            watcher.cannot_see(f"another program ({found[0]}) that this one started")

    def opened(process: Any, args: Any, *arguments: Any, **keywords: Any) -> None:
        popen(process, args, *arguments, **keywords)
        note(process.args)

    def through_shell(command: Any) -> int:
        note(command)
        return system(command)

    if multiprocessing.active_children():
        watcher.cannot_see("the child processes that were already running")
    stack.enter_context(mock.patch.object(BaseProcess, "start", started))
    stack.enter_context(mock.patch.object(subprocess.Popen, "__init__", opened))
    stack.enter_context(mock.patch.object(os, "system", through_shell))
