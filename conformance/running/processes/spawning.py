"""Starts a backend's processes, and sees that none outlives the host."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from typing import IO, Any

import conformance.worker
from conformance.config.backend import Backend
from conformance.running.machine import cache_folder, machine_of
from conformance.running.processes.environments import CannotStart, interpreter, own_environment
from conformance.running.processes.preloads import preload_env
from conformance.running.processes.timeouts import StartTimer

_FORK_SECONDS = 300
_MAIN = Path(conformance.worker.__file__).with_name("main.py")


def _widen(pipe: int) -> None:
    """An array then goes through at once, and not in turns of 64 kB. Linux only."""
    if sys.platform == "linux":
        import fcntl

        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)


class _Forked:
    """As much of Popen as a worker needs, for a process that is a child of the fork server."""

    def __init__(self, channel: socket.socket, lines: IO[bytes]) -> None:
        requests, replies, log = os.pipe(), os.pipe(), os.pipe()
        for pipe in requests[1], replies[0]:
            _widen(pipe)
        theirs = [requests[0], replies[1], log[1]]
        self.stdin = os.fdopen(requests[1], "wb")
        self.stdout, self.stderr = os.fdopen(replies[0], "rb"), os.fdopen(log[0], "rb")
        try:
            channel.settimeout(_FORK_SECONDS)
            socket.send_fds(channel, [bytes([len(theirs)])], theirs)
            self.pid = int(lines.readline())
            channel.settimeout(None)
        finally:
            for pipe in theirs:
                os.close(pipe)
        self.returncode: int | None = None
        self._reaper = threading.Thread(target=self._reap, args=[lines], daemon=True)
        self._reaper.start()

    def _reap(self, lines: IO[bytes]) -> None:
        self.returncode = int(lines.readline() or -signal.SIGKILL)

    def poll(self) -> int | None:
        return self.returncode

    def wait(self, timeout: float | None = None) -> None:
        self._reaper.join(timeout)


class Group:
    """A process and whatever it starts."""

    def __init__(self, process: "subprocess.Popen[bytes] | _Forked") -> None:
        self.process = process
        self._guard = None
        if sys.platform != "win32":
            # Kills them if the host dies, which a hung kernel would not notice.
            command = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{process.pid}"]
            quiet = subprocess.DEVNULL
            self._guard = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self.process.kill()
            else:
                os.killpg(self.process.pid, signal.SIGKILL)

    def end(self) -> None:
        self.kill()
        if self._guard:
            self._guard.kill()
            self._guard.communicate()
        self.process.wait()


class Spawner:
    """Importing a framework takes seconds, so where it is safe, a fork server does that once."""

    def __init__(self, backend: Backend, timeout: float) -> None:
        self._timeout = timeout
        self.backend = backend
        self.python = interpreter(backend)
        self._forks = may_fork(backend)
        self._env = preload_env(backend)
        self._server: tuple[Group, socket.socket, IO[bytes]] | None = None
        self._ready = False

    def prepare(self) -> None:
        """Have the fork server begin its import, and do not wait for it."""
        if self._forks and not self._server:
            channel, theirs = socket.socketpair()
            with theirs:
                module = self.backend.preloaded or self.backend.adapter.partition(":")[0]
                server = self._spawn([module], theirs, subprocess.DEVNULL)
            self._server, self._ready = (server, channel, channel.makefile("rb")), False

    def start(self) -> Group:
        if self._server and self._ready and self._server[0].process.poll() is not None:
            self.close()
        self.prepare()
        if self._server and not self._ready:
            self._await_server(*self._server)
        if not self._server:
            return self._spawn([], subprocess.PIPE, subprocess.PIPE)
        try:
            return Group(_Forked(*self._server[1:]))
        except (OSError, ValueError) as error:
            self.close()
            raise CannotStart(f"cannot fork a worker: {error}") from None

    def close(self) -> None:
        if self._server:
            server, channel, lines = self._server
            self._server = None
            server.end()
            lines.close()
            channel.close()

    def _await_server(self, server: Group, channel: socket.socket, lines: IO[bytes]) -> None:
        """It leaves if the import starts threads, or fails; then a plain worker tells why."""
        timer = StartTimer(self.backend.name, server.process.pid, self._timeout)
        while not select.select([channel], [], [], 0.5)[0]:
            if complaint := timer.complaint():
                self.close()
                raise CannotStart(complaint)
        self._forks = self._ready = bool(lines.readline())
        if not self._ready:
            self.close()

    def _spawn(self, arguments: list[str], stdin: Any, output: int) -> Group:
        # -I keeps the host's packages out of another environment; -P only the script's folder.
        isolation = "-I" if own_environment(self.backend) else "-P"
        # Where an adapter may keep compiled kernels, and for which processor.
        cache = {
            "CONV_CONFORMANCE_CACHE": str(cache_folder()),
            "CONV_CONFORMANCE_CPU": machine_of(self.backend.processor).processor,
        }
        command = self.backend.command or (self.python, isolation, str(_MAIN), *arguments)
        try:
            process = subprocess.Popen(
                command,
                stdin=stdin,
                stdout=output,
                stderr=output,
                cwd=working_folder(self.backend),
                env={**os.environ, **cache, **self._env, **self.backend.env},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise CannotStart(f"cannot run {command[0]}: {error}") from None
        return Group(process)


def may_fork(backend: Backend) -> bool:
    """It is not safe on a GPU, nor for a user's adapter, which may do anything when imported.
    A user's function or library has an adapter of ours, and is loaded after the fork."""
    on_cpu = backend.options.get("device", "cpu") == "cpu"
    ours = backend.built_in or bool(backend.like or (backend.library and backend.processor))
    return sys.platform == "linux" and ours and on_cpu and not backend.command


def working_folder(backend: Backend) -> Path | None:
    return backend.folder if backend.command and not backend.built_in else None
