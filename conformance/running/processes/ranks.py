"""An executor made of several workers, which make each call of a split convolution together."""

import os
import tempfile
from collections.abc import Sequence
from concurrent import futures
from dataclasses import replace
from typing import Any

from conformance.config.backend import Backend
from conformance.judging.verdicts import FATAL
from conformance.model.conv import Conv
from conformance.model.operations import OPERATIONS
from conformance.model.replies import Reply
from conformance.model.splits import device_count
from conformance.oracle.definition import Array
from conformance.running.processes.executor import Launcher
from conformance.running.processes.worker_process import Worker, WorkerLauncher
from conformance.spec.limits import DEVICES

# Once one rank has given up, the others get so many seconds: they may be waiting for it.
_GRACE = 0.25
# Those of the usual cases, whose frameworks are imported side by side.
_USUAL_RANKS = 4
_WORST_FIRST = ("crash", "timeout", "fault", "broken", "raised", "unsupported", "gone", "ok")


def launcher_for(backend: Backend, timeout: float) -> Launcher:
    return (RankLauncher if backend.ranks else WorkerLauncher)(backend, timeout)


class RankLauncher:
    isolated = True

    def __init__(self, backend: Backend, timeout: float) -> None:
        module = backend.preloaded or backend.adapter.partition(":")[0]
        backend = replace(backend, preloaded=f"{module} torch.distributed.tensor.debug")
        self._launchers = [WorkerLauncher(backend, timeout) for _ in range(DEVICES)]
        self.python = self._launchers[0].python

    def start(self) -> "Ranks":
        for launcher in self._launchers[:_USUAL_RANKS]:
            launcher.prepare()
        return Ranks(self._launchers)

    def close(self) -> None:
        for launcher in self._launchers:
            launcher.close()


class Ranks:
    """Each rank starts when a case first needs it. If one dies or hangs, all are ended."""

    def __init__(self, launchers: Sequence[WorkerLauncher]) -> None:
        self._launchers = launchers
        self._workers: list[Worker] = [launchers[0].start()]
        self.info = self._workers[0].info
        self._folder = tempfile.TemporaryDirectory(prefix="conv-conformance-")
        self._threads = futures.ThreadPoolExecutor(len(launchers))
        # The mesh of the group that the ranks have formed, and how many groups there have been.
        self._mesh: object = None
        self._groups = 0
        self.alive = True

    def call(
        self, request: str, conv: Conv, arrays: Sequence[Array | None] = (), **details: Any
    ) -> Reply:
        if not self.alive:
            return Reply("gone", "a rank died in an earlier call on this case")
        try:
            if conv.split and request in OPERATIONS:
                reply = self._together(request, conv, arrays, details)
            else:
                reply = self._started(1)[0].call(request, conv, arrays, **details)
        except BaseException:
            self.close()
            raise
        if not all(worker.alive for worker in self._workers) or reply.status in FATAL:
            self.close()
        return reply

    def _started(self, count: int) -> list[Worker]:
        for launcher in self._launchers[len(self._workers) : count]:
            self._workers.append(launcher.start())
        return self._workers[:count]

    def _together(
        self, request: str, conv: Conv, arrays: Sequence[Array | None], details: dict[str, Any]
    ) -> Reply:
        workers = self._started(device_count(conv))
        if self._mesh != (conv.split, conv.devices):
            self._mesh, self._groups = (conv.split, conv.devices), self._groups + 1
        file = os.path.join(self._folder.name, str(self._groups))
        calls = [
            self._threads.submit(worker.call, request, conv, arrays, rank=[rank, file], **details)
            for rank, worker in enumerate(workers)
        ]
        for call in futures.as_completed(calls):
            if not call.result().ok:
                break
        done, waiting = futures.wait(calls, timeout=_GRACE)
        replies = {rank: call.result() for rank, call in enumerate(calls) if call in done}
        if all(reply.ok for reply in replies.values()):
            first, *others = replies.values()
            return replace(first, copies=[one.arrays for one in others if _differ(one, first)])
        # A message that one rank has sent may never be received, so such a group is not kept.
        if waiting or len({reply.status for reply in replies.values()}) > 1:
            self._end_workers(calls)
        rank = min(replies, key=lambda rank: _WORST_FIRST.index(replies[rank].status))
        if replies[rank].status in FATAL:
            return replace(replies[rank], text=f"rank {rank}: {replies[rank].text}")
        return replies[rank]

    def _end_workers(self, calls: Sequence["futures.Future[Reply]"] = ()) -> None:
        for worker in self._workers:
            worker.kill()
        futures.wait(calls)
        for worker in self._workers:
            worker.close()
        self._workers, self._mesh = [], None

    def printed(self, wait: bool = False) -> str:
        return "".join(dict.fromkeys(worker.printed(wait) for worker in self._workers))

    def close(self) -> None:
        self.alive = False
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown()
        self._end_workers()
        self._folder.cleanup()


def _differ(one: Reply, other: Reply) -> bool:
    return [a if a is None else a.tobytes() for a in one.arrays] != [
        a if a is None else a.tobytes() for a in other.arrays
    ]
