"""What a trial talks to: whatever performs operations, in this process or in another."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Protocol

from pydantic import BaseModel, Field

from conformance.config.backend import Backend
from conformance.config.offer import Offer
from conformance.model.conv import Conv
from conformance.model.operations import FORWARD, STEP
from conformance.model.replies import Reply
from conformance.model.roles import DIFFERENTIABLE
from conformance.oracle.definition import Array
from conformance.running.machine import machine_of, this_machine
from conformance.spec.conditions import Written, read_condition


class ExecutorInfo(BaseModel):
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
    # The cases for which its build uses Winograd or FFT, as a condition.
    fast_algorithms: dict[str, Any] = {}
    # Whether a strided view reaches its kernel as such.
    views: bool = False
    autocast: bool = False
    # Whether its output must have the dtype of autocast even in a case that leaves that open.
    autocast_dtype: bool = False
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
    # Whether one of those can be asked for the same call, to see whether it refuses too.
    has_base: bool = True
    validates_shapes: bool = False
    # For a function: the entries that the arguments which it lacks add to its scope.
    lacking: dict[str, Any] = {}
    # For a function: whether it takes the bias, and so can add it in front of an activation.
    fuses_bias: bool = True
    # Conditions on a split case: what it can be given, and what a subject gets unless its scope
    # names one of those keys.
    splits: dict[str, Any] = {}
    usual_splits: dict[str, Any] = {}
    # Whether it stands in for a layer, and so answers the requests `inspect` and `carry`.
    is_layer: bool = False
    # For a layer that is built already: the entries that its geometry adds to its scope.
    geometry: dict[str, Any] = {}
    # The gradients that its backward pass computes.
    gradients: list[str] = list(DIFFERENTIABLE)
    # The neighbours that it computes where a case has them.
    neighbours: list[str] = []
    # Those of model/usages.py that it can perform.
    usages: list[str] = []
    # The modes in which inference runs it, the most usual first.
    inference_modes: list[str] = []
    # Modes that are half of one of those, such as `no_grad` without `eval()`.
    mixed_modes: list[str] = []
    # Whether it runs in the inference modes alone.
    forward_only: bool = False
    # Whether the kernel is a user's own, and not a framework's.
    users_code: bool = True
    # Whether it can tell which of the kernel's branches a call runs; and if not, what that takes.
    traceable: bool = False
    untraced: str = ""
    # Whether `describe` names the implementations that a library chooses.
    names_implementations: bool = False

    @property
    def results(self) -> list[str]:
        """The gradients that it computes, the final state, and whether it takes chunks."""
        final = {"final_state"}.intersection(self.neighbours)
        return [*self.gradients, *final, *["chunks"] * bool(final and "state" in self.neighbours)]

    def declared_as(self, backend: Backend) -> "ExecutorInfo":
        """With what the backend's entry says."""
        neighbours = list(dict.fromkeys([*self.neighbours, *backend.offer.neighbours]))
        inference = [FORWARD.name, "output_shape", STEP.name]
        operations = [n for n in self.operations if n in inference or not backend.forward_only]
        gradients = [role for role in self.gradients if role in backend.offer.gradients]
        changes: dict[str, Any] = {
            "neighbours": neighbours,
            "operations": operations,
            "gradients": gradients,
            "autocast_dtype": backend.promises_autocast,
        }
        if backend.forward_only:
            changes |= {"forward_only": True, "mixed_modes": []}
        if backend.processor:
            changes["device_model"] = machine_of(backend.processor).cpu
        return self.model_copy(update=changes)

    def offer(self, backend: Backend) -> Offer:
        """What the backend's entry offers, as far as the started executor bears that out."""
        offer = backend.offer
        unbiased = {"bias": False} if backend.activation and not self.fuses_bias else {}
        lacking, geometry = self.lacking | unbiased, self.geometry
        if backend.pads_itself:
            own = {"padding", "padding_before", "padding_after", "output_padding"}
            own |= {"padding_mode"} & (backend.scope.keys if backend.scope else set())
            lacking = {key: value for key, value in lacking.items() if key not in own}
            geometry = {key: value for key, value in geometry.items() if key not in own}
        limits: list[Written] = [] if self.views else [{"memory": "contiguous"}]
        if not self.autocast:
            limits.append({"autocast": "none"})
        elif not backend.promises_autocast:
            # It has promised no 16-bit arithmetic, so the framework's long sums are not its fault.
            limits.append([{"autocast": "none"}, {"terms": {"max": 256}}])
        if offer.splits and offer.scope:
            usual = {k: v for k, v in self.usual_splits.items() if k not in offer.scope.keys}
            limits.append([{"split": "none"}, self.splits | usual])
        return replace(
            offer,
            scope=offer.scope and offer.scope & read_condition(lacking) & read_condition(geometry),
            lacking=tuple(lacking),
            built=tuple(geometry),
            interface=functools.reduce(operator.and_, map(read_condition, limits), offer.interface),
            neighbours=tuple(self.neighbours),
            gradients=tuple(self.gradients),
            has_forward=FORWARD.name in self.operations,
        )

    @property
    def facts(self) -> dict[str, str]:
        """What a condition may ask of the device."""
        kind = (self.device or "cpu").partition(":")[0]
        model = self.device_model or (this_machine().cpu if kind == "cpu" else "")
        return {"device": kind, "device_model": model, "driver": self.driver, **self.libraries}


class Executor(Protocol):
    info: ExecutorInfo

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
