"""One worker process, from the host's side: call it, time it, and say how it died."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any, Literal, cast

from packaging.requirements import Requirement
from pydantic import BaseModel, ValidationError

from conformance.adapter import Conv
from conformance.oracle.definition import Array
from conformance.running.environments import CannotStart
from conformance.running.launcher import START_SECONDS, Launcher
from conformance.worker import wire

_LOG_BYTES = 12_000
_LOG_LINES = 6


class Recipe(BaseModel):
    """A built-in adapter's calls as source code, from which a standalone script is written."""

    script: str
    layout: str
    kernel_layout: str
    calls: dict[str, str]
    facts: dict[str, Any]


class Header(BaseModel):
    """A reply is data: whatever does not fit this is a malformed reply."""

    status: Literal["ok", "unsupported", "raised", "broken"]
    text: str = ""
    changed: list[str] = []
    shape: list[int] | None = None
    call: str = ""
    recipe: Recipe | None = None
    methods: list[str] = []
    versions: dict[str, str] = {}
    device: str = ""
    threads: int | None = None


@dataclass(frozen=True)
class Reply:
    """`status` is the header's, or `crash` or `timeout` where none came."""

    status: str
    text: str = ""
    header: Header = field(default_factory=lambda: Header(status="broken"))
    arrays: Sequence[Array | None] = ()


class Worker:
    def __init__(self, launcher: Launcher, timeout: float) -> None:
        self._timeout = timeout
        self._deadline: float | None = None
        self._timed_out = False
        self._log = b""
        self._closed = threading.Event()
        self._group = launcher.start()
        self._process, backend = self._group.process, launcher.backend
        self._threads = [
            threading.Thread(target=t, daemon=True) for t in (self._watch, self._drain)
        ]
        for thread in self._threads:
            thread.start()
        path = [str(backend.folder)] if backend.folder and not backend.bundled else []
        request = {
            "adapter": backend.adapter,
            "options": dict(backend.options),
            "path": path + list(filter(None, backend.env.get("PYTHONPATH", "").split(os.pathsep))),
            "packages": [Requirement(requirement).name for requirement in backend.requires],
        }
        reply = self._exchange(request, (), max(timeout, START_SECONDS), greet=True)
        if reply.status != "ok":
            self.close()
            raise CannotStart(reply.text)
        self.about = reply.header

    @property
    def alive(self) -> bool:
        return not self._closed.is_set()

    def call(self, method: str, conv: Conv, arrays: Sequence[Array | None] = ()) -> Reply:
        if not self.alive:
            return Reply("crash", "the worker died in an earlier call on this case")
        return self._exchange({"method": method, "conv": vars(conv)}, arrays, self._timeout)

    def close(self) -> None:
        if not self.alive:
            return
        self._closed.set()
        self._threads[0].join()
        self._group.end()
        self._threads[1].join(timeout=1)
        for pipe in self._process.stdin, self._process.stdout:
            with contextlib.suppress(OSError):
                assert pipe
                pipe.close()

    def _exchange(
        self,
        request: dict[str, Any],
        arrays: Sequence[Array | None],
        seconds: float,
        greet: bool = False,
    ) -> Reply:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        self._deadline, self._log = time.monotonic() + seconds, self._log * greet
        try:
            if greet and wire.GREETING not in stdout:
                raise EOFError
            wire.send(stdin, request, arrays)
            fields, returned = wire.receive(stdout)
            header = Header.model_validate(fields)
            return Reply(header.status, header.text, header, returned)
        except (EOFError, OSError):
            return self._obituary(seconds)
        except (wire.Malformed, ValidationError) as error:
            self.close()
            return Reply("broken", f"the worker's reply is malformed: {str(error)[:300]}")
        except BaseException:
            self.close()
            raise
        finally:
            self._deadline = None

    def _obituary(self, seconds: float) -> Reply:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self.close()
        if self._timed_out:
            return Reply("timeout", f"no answer within {seconds:g} s")
        code = self._process.returncode or 0
        names = {-number.value: number.name for number in signal.Signals}
        text = (
            f"the worker died of {names[code]}"
            if code in names
            else f"the worker exited with status {code}"
        )
        if names.get(code) == "SIGKILL":
            text += ", which most often means that it ran out of memory"
        log = self._log.decode(errors="replace").partition("Fatal Python error")
        lines = log[0].splitlines()[-_LOG_LINES:]
        innermost = re.findall(r'File ".*?([^/\\"]+)", line (\d+) in (\w+)', log[2])[:1]
        lines += [f"(in {name} at {file}:{line})" for file, line, name in innermost]
        return Reply("crash", "\n".join([text, *(line[:200] for line in lines if line.strip())]))

    def _watch(self) -> None:
        """Killing the worker is what ends a blocked read or write, on every platform."""
        while not self._closed.wait(0.1):
            deadline = self._deadline
            if self._process.poll() is None and deadline and time.monotonic() > deadline:
                self._timed_out = True
            if self._timed_out or self._process.returncode is not None:
                self._group.kill()
                return

    def _drain(self) -> None:
        with cast(BufferedReader, self._process.stderr) as log:
            while chunk := log.read1(1 << 16):
                self._log = (self._log + chunk)[-_LOG_BYTES:]
