"""One worker process, from the host's side: call it, time it, and say how it died."""

import contextlib
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from io import BufferedReader
from typing import Any, Literal, cast

from pydantic import BaseModel, ValidationError

from conformance.config.backend import Backend
from conformance.config.requirements import package_name
from conformance.judging.switches import without_secrets
from conformance.model.conv import NEIGHBOURS, Conv
from conformance.model.operations import BACKWARD, FORWARD, OPERATIONS
from conformance.model.processors import SLOWDOWN
from conformance.model.replies import OUT_OF_MEMORY, Access, Reply
from conformance.model.roles import DIFFERENTIABLE
from conformance.oracle.definition import Array
from conformance.running import memory
from conformance.running.notices import notice
from conformance.running.processes.environments import CannotStart
from conformance.running.processes.executor import ExecutorInfo
from conformance.running.processes.sanitizers import sanitizer_report
from conformance.running.processes.spawning import Group, Spawner
from conformance.running.processes.timeouts import StartTimer
from conformance.spec.validation import unknown
from conformance.worker import wire

_LOG_BYTES = 12_000
_LOG_LINES = 6
_SETTLING_SECONDS = 0.01
# More output than this, with no greeting in it, is not from a program that speaks the protocol.
_STRAY_BYTES_AT_START = 16 << 20
_SECONDS_BETWEEN_NOTICES = 30
# Where there are no signals, a crash ends a process with one of the statuses of ntstatus.h.
_WINDOWS_EXCEPTIONS = {
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000094: "a division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000374: "a corrupted heap",
    0xC0000409: "an abort or a stack buffer overrun",
}


def describe_status(code: int) -> str:
    names = {-number.value: number.name for number in signal.Signals} | _WINDOWS_EXCEPTIONS
    if code in names:
        return f"the worker died of {names[code]}"
    return f"the worker exited with status {code}"


class _Header(BaseModel):
    """A reply is data: whatever does not fit this is a malformed reply."""

    status: Literal["ok", "unsupported", "raised", "broken", "fault", "crash"]
    text: str = ""
    kind: str = ""
    changed: list[str] = []
    out_of_bounds: list[Access] = []
    shape: list[int] | None = None
    facts: dict[str, Any] = {}


class WorkerLauncher:
    isolated = True

    def __init__(self, backend: Backend, timeout: float) -> None:
        self._backend = backend
        self._timeout = timeout * (SLOWDOWN if backend.processor else 1)
        self._spawner = Spawner(backend, self._timeout)
        self.python = self._spawner.python

    def prepare(self) -> None:
        self._spawner.prepare()

    def start(self) -> "Worker":
        backend = self._backend
        request = {"request": "start", "protocol": wire.PROTOCOL, "options": dict(backend.options)}
        if not backend.command:
            path = [str(backend.folder)] if backend.folder and not backend.built_in else []
            path += filter(None, backend.env.get("PYTHONPATH", "").split(os.pathsep))
            packages = list(map(package_name, backend.requires))
            request |= {"adapter": backend.adapter, "path": path, "packages": packages}
        return Worker(backend, self._spawner.start(), request, self._timeout)

    def close(self) -> None:
        self._spawner.close()


class Worker:
    def __init__(
        self, backend: Backend, group: Group, start: dict[str, Any], timeout: float
    ) -> None:
        self._env = backend.env
        self._timeout = timeout
        self._deadline: float | None = None
        # Why the watchdog has killed it, if it has.
        self._timed_out: str | None = None
        self._starting: StartTimer | None = StartTimer(backend.name, group.process.pid, timeout)
        # The end of its output in this call, and in this case.
        self._log = self._printed = b""
        self._stray_bytes = 0
        # How long this call may take, and whether it is one that may exhaust the memory.
        self._allowed, self._heavy = timeout, False
        self._notices = 0
        self._exhausted = False
        self._closed = threading.Event()
        self._group = group
        self._process = group.process
        self._threads = [
            threading.Thread(target=t, daemon=True) for t in (self._watch, self._drain)
        ]
        for thread in self._threads:
            thread.start()
        reply = self._exchange(start, (), math.inf)
        self._starting = None
        try:
            self.info = _greeting(reply, self._text(self._log))
        except CannotStart:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return not self._closed.is_set()

    def call(
        self, request: str, conv: Conv, arrays: Sequence[Array | None] = (), **details: Any
    ) -> Reply:
        if not self.alive:
            return Reply("gone", "the worker died in an earlier call on this case")
        self._log = b""
        timeouts, speed = details.pop("timeouts", 1.0), self.info.multiplications_per_second
        self._allowed = self._timeout * timeouts + (conv.multiplications / speed if speed else 0)
        self._heavy, self._notices = timeouts >= memory.HEAVY, 0
        message = {"request": request, "conv": vars(conv), **details}
        reply = self._exchange(message, arrays, self._allowed)
        if reply.status == "crash":
            self.close()
        return reply

    def printed(self, wait: bool = False) -> str:
        # The output has a pipe of its own, so it may arrive just after the reply.
        if wait and self.alive:
            time.sleep(_SETTLING_SECONDS)
        output, self._printed = self._printed, b""
        return self._text(output)

    def _text(self, output: bytes) -> str:
        return without_secrets(output.decode(errors="replace"), self._env)

    def kill(self) -> None:
        """Unlike `close`, it may be called while another thread waits for a reply."""
        if self.alive:
            self._group.kill()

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
    ) -> Reply:
        stdin, stdout = self._process.stdin, self._process.stdout
        assert stdin and stdout
        self._deadline = time.monotonic() + seconds
        try:
            wire.send(stdin, request, arrays)
            fields, returned = wire.receive(stdout, self._keep)
            header = _Header.model_validate(fields)
            header.text = without_secrets(header.text, self._env)
            return Reply(**dict(header), arrays=returned)
        except (EOFError, OSError):
            return self._describe_exit()
        except (wire.Malformed, ValidationError) as error:
            self.close()
            return Reply("broken", f"the worker's reply is malformed: {_complaint(error)}")
        except BaseException:
            self.close()
            raise
        finally:
            self._deadline = None

    def _describe_exit(self) -> Reply:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=5)
        self.close()
        if self._exhausted:
            return Reply(
                "crash", "the worker was ended, as the machine was out of memory", OUT_OF_MEMORY
            )
        if self._timed_out:
            return Reply("timeout", self._timed_out)
        code = self._process.returncode or 0
        text = describe_status(code)
        if killed := sys.platform != "win32" and code == -signal.SIGKILL:
            text += ", which most often means that it ran out of memory"
        log = self._text(self._log).partition("Fatal Python error")
        # Node, the JVM and Abseil print their message above a stack that would crowd it out.
        told = [line for line in log[0].splitlines() if not re.match(r"\s+(at|@) |\s*$", line)]
        lines = sanitizer_report(log[0]) or told[-_LOG_LINES:]
        innermost = re.findall(r'File ".*?([^/\\"]+)", line (\d+) in (\w+)', log[2])[:1]
        lines += [f"(in {name} at {file}:{line})" for file, line, name in innermost]
        text = "\n".join([text, *(line[:200] for line in lines if line.strip())])
        # C++ aborts on an allocation that fails.
        return Reply("crash", text, OUT_OF_MEMORY if killed or "bad_alloc" in log[0] else "")

    def _watch(self) -> None:
        """Killing the worker is what ends a blocked read or write, on every platform."""
        while not self._closed.wait(0.1):
            deadline, starting = self._deadline, self._starting
            if starting:
                self._timed_out = starting.complaint()
                if self._stray_bytes > _STRAY_BYTES_AT_START:
                    self._timed_out = "it keeps printing, and sends no message of the protocol"
            if self._process.poll() is None and deadline and time.monotonic() > deadline:
                self._timed_out = f"no answer within {self._allowed:.4g} s"
            if deadline and self._heavy:
                self._watch_heavy_call(deadline)
            if self._timed_out or self._exhausted or self._process.returncode is not None:
                self._group.kill()
                return

    def _watch_heavy_call(self, deadline: float) -> None:
        self._exhausted = memory.available_bytes() < memory.RESERVE_BYTES
        taken = time.monotonic() - deadline + self._allowed
        if taken > (self._notices + 1) * _SECONDS_BETWEEN_NOTICES:
            self._notices += 1
            notice(f"a large call has run for {taken:.0f} s, and may take {self._allowed:.0f} s")

    def _drain(self) -> None:
        with cast(BufferedReader, self._process.stderr) as log:
            while chunk := log.read1(1 << 16):
                self._keep(chunk)

    def _keep(self, output: bytes) -> None:
        if output:
            self._stray_bytes += len(output)
            self._log = (self._log + output)[-_LOG_BYTES:]
            self._printed = (self._printed + output)[-_LOG_BYTES:]


def _greeting(reply: Reply, log: str) -> ExecutorInfo:
    """What a worker has said of itself in its reply to `start`."""
    if not reply.ok:
        printed = log.splitlines() if reply.status == "timeout" else []
        raise CannotStart("\n".join([reply.text, *(line[:200] for line in printed[-_LOG_LINES:])]))
    if (theirs := reply.facts.get("protocol")) != wire.PROTOCOL:
        raise CannotStart(f"it speaks protocol {theirs!r}, and this release speaks {wire.PROTOCOL}")
    try:
        info = ExecutorInfo.model_validate(reply.facts)
    except ValidationError as error:
        raise CannotStart(f"its reply to start is malformed: {_complaint(error)}") from None
    listed = {"operation": OPERATIONS, "gradient": DIFFERENTIABLE, "neighbour": NEIGHBOURS}
    for what, known in listed.items():
        for name in getattr(info, f"{what}s"):
            if name not in known:
                raise CannotStart(f"its reply to start has an {unknown(what, name, known)}")
    if not {FORWARD.name, BACKWARD.name} & set(info.operations):
        raise CannotStart("its reply to start must list forward or backward among its operations")
    return info


def _complaint(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"[:300]
    return str(error)[:300]
