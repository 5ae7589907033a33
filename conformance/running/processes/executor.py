"""What a trial talks to: whatever performs operations, in this process or in another."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from pydantic import BaseModel, Field

from conformance.model.conv import Conv
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.running.machine import this_machine


class About(BaseModel):
    """What an executor says of itself when it starts."""

    operations: list[str] = []
    versions: dict[str, str] = {}
    device: str = ""
    device_model: str = ""
    driver: str = ""
    # The versions of the kernel libraries under it, such as cudnn and onednn.
    libraries: dict[str, str] = {}
    threads: int | None = None
    # What its options make it round to, such as tf32.
    precision: Literal["tf32"] | None = None
    autocast: bool = False
    # A slow kernel gives this, and each call gets the time for its work on top of the timeout.
    multiplications_per_second: float | None = Field(default=None, gt=0)
    # Whether it can give the source of its calls, for a script.
    has_recipes: bool = False
    # Whether it builds outer products from their vectors, and compares results with them.
    separable: bool = False
    # Whether a write outside an operand is sure to show.
    guarded: bool = False
    # The built-in backends whose kernels may lie under a user's adapter.
    underneath: list[str] = []
    validates_shapes: bool = False
    # For a function: the entries that the arguments which it lacks add to its scope.
    lacking: dict[str, Any] = {}

    @property
    def facts(self) -> dict[str, str]:
        """What a condition may ask of the device."""
        kind = (self.device or "cpu").partition(":")[0]
        model = self.device_model or (this_machine().cpu if kind == "cpu" else "")
        return {"device": kind, "device_model": model, "driver": self.driver, **self.libraries}


class Executor(Protocol):
    about: About

    @property
    def alive(self) -> bool: ...

    def call(
        self, request: str, conv: Conv, arrays: Sequence[Array | None] = (), **details: Any
    ) -> Reply:
        """A request is an operation's name, with an array for each argument; or `describe`."""

    def printed(self, wait: bool = False) -> str:
        """The end of its output since the last time of asking. `wait` lets all of it arrive."""

    def close(self) -> None: ...


class Launcher(Protocol):
    """Starts the executors of one backend, a fresh one whenever the last may be damaged."""

    # The interpreter under which a script for this backend runs.
    python: str
    # Whether each executor starts with no trace of the last.
    isolated: bool

    def start(self) -> Executor:
        """Raises CannotStart."""

    def close(self) -> None: ...
