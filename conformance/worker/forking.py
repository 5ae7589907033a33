"""A process that imports a framework, computes nothing, and forks each fresh worker. Linux only."""

from __future__ import annotations

import gc
import importlib
import os
import socket
import threading
from multiprocessing.reduction import recvfds


def fork_workers(modules: str) -> None:
    """Returns only in a worker, whose standard streams are then the host's three pipes.

    Standard input is a socket. On it go `ready`, and then each worker's id and its exit status.
    """
    host = socket.socket(fileno=os.dup(0))
    # An emulator has threads of its own, and starts them anew in a child.
    threads = _threads_after_a_fork() - (threading.active_count() - 1)
    for module in modules.split():
        importlib.import_module(module)
    # The collector would otherwise walk the framework's objects, and so copy them, in each worker.
    gc.freeze()
    if _threads_after_a_fork() > threads:
        os._exit(1)
    host.sendall(b"ready\n")
    while True:
        pipes = recvfds(host, 3)
        worker = os.fork()
        # Both set the group, as neither knows who runs first.
        os.setpgid(worker, 0)
        if not worker:
            host.close()
            for stream, pipe in enumerate(pipes):
                os.dup2(pipe, stream)
                os.close(pipe)
            return
        for pipe in pipes:
            os.close(pipe)
        host.sendall(b"%d\n" % worker)
        status = os.waitpid(worker, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        host.sendall(b"%d\n" % code)


def _threads_after_a_fork() -> int:
    """A fork loses other threads. OpenBLAS knows it and ends its own first, so try one."""
    if not os.fork():
        os._exit(0)
    os.wait()
    return len(os.listdir("/proc/self/task"))
