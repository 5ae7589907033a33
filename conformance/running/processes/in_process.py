"""An executor that calls an adapter in this process. Nothing survives a crash or ends a hang."""

import sys
from collections.abc import Sequence
from typing import Any

from conformance.model.adapter import Adapter
from conformance.model.conv import Conv
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.running.processes.executor import ExecutorInfo
from conformance.worker import service


class InProcess:
    """It is its own launcher too, as there is no fresh process to be had."""

    alive = True
    isolated = False
    python = sys.executable

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self.info = ExecutorInfo(**service.introduce(adapter))

    def start(self) -> "InProcess":
        return self

    def call(
        self, request: str, conv: Conv, arrays: Sequence[Array | None] = (), **details: Any
    ) -> Reply:
        try:
            return service.answer(self._adapter, request, conv, arrays, **details)
        except SystemExit as stop:
            return Reply("crash", f"it tried to end the process, with the status {stop.code or 0}")

    def printed(self, wait: bool = False) -> str:
        """What it prints has already gone where this process's output goes."""
        return ""

    def close(self) -> None:
        pass
