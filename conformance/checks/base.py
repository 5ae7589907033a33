"""What a check is, and what it may ask of the trial that runs it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from conformance.judging.compare import Comparison
from conformance.judging.records import CheckRecord
from conformance.judging.tolerance import Arithmetic
from conformance.judging.verdicts import Verdict
from conformance.model.computation import Computation
from conformance.model.conv import Conv
from conformance.model.layouts import Layouts
from conformance.model.operations import Operation
from conformance.model.replies import Reply
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Gradients, Truth


@dataclass(frozen=True)
class Request:
    """One call: an operation on a draw."""

    operation: Operation
    conv: Conv
    draw: Draw
    # To trace a NaN: the operands whose guard bands hold zeros this time, or FRESH.
    unpoisoned: tuple[str, ...] = ()
    # Whether the framework is asked for kernels that give the same bits every time.
    deterministic: bool = False
    # What else happens round the call, and its inference mode. See model/usages.py.
    usage: str = ""
    mode: str = ""

    def __post_init__(self) -> None:
        object.__setattr__(self, "operation", self.operation.on(self.conv))


@dataclass(frozen=True)
class Proof:
    """What a script must do to show that a check goes wrong.

    It makes the request, which gives it `results`, a list of arrays in the order of the
    operation's results. If the Python expression `fault` is then true, it prints `words`.
    """

    request: Request
    fault: str
    words: str
    # Canonical arrays for those two to use, each under its variable's name and with its role.
    arrays: Mapping[str, tuple[str, Array]] = field(default_factory=dict)
    # Instead of whole arrays: a role, and a few exact values by index. They are called `exact`,
    # and the role's shape is called `shape`.
    samples: tuple[str, Mapping[tuple[int, ...], float]] | None = None
    # The result that they call `got`, by its place among the operation's results.
    index: int = 0
    # Which of the functions `static`, `changed` and `raises` they use. With the last there are no
    # `results`, and `fault` makes the calls: `raises(compute)`.
    uses: tuple[str, ...] = ()
    # Whether it takes the suite's guards and poison. `fault` may then use their `reply`.
    guarded: bool = False
    # The calls that it makes first.
    earlier: Sequence[Request] = ()


class Data(Protocol):
    """A kind of data, as a check sees it."""

    @property
    def declared(self) -> Arithmetic: ...

    @property
    def is_derived(self) -> bool:
        """Whether a layer derives its kernel, and so has gradients of its parameters instead."""

    def compare(self, name: str, role: str, truth: Truth, actual: Any) -> Comparison:
        """`actual` is one of a reply's arrays."""

    def why_unjudged(self, comparisons: Sequence[Comparison]) -> str:
        """Why it means nothing that a result has passed on every draw, if that is so."""


class TrialView(Protocol):
    """A trial, as a check sees it."""

    @property
    def case(self) -> Computation: ...

    @property
    def truths(self) -> Sequence[Truth]: ...

    @property
    def data(self) -> Data: ...

    @property
    def layouts(self) -> Layouts | None:
        """The axis orders of the backend's own call, if it tells."""

    @property
    def verdict(self) -> Verdict:
        """The worst so far."""

    @property
    def validates_shapes(self) -> bool:
        """Whether the backend's static inference is meant to refuse just what execution does."""

    @property
    def guarded(self) -> bool:
        """Whether the guards reach the kernel's memory."""

    @property
    def on_accelerator(self) -> bool: ...

    @property
    def usages(self) -> Sequence[str]:
        """Those of model/usages.py that the executor can perform."""

    @property
    def modes(self) -> Sequence[str]:
        """The executor's inference modes."""

    def other_sizes(self) -> Sequence[Conv]:
        """The case's convolution with other batches and input sizes, inside the scope."""

    def offers(self, operation: Operation) -> bool: ...

    def takes(self, neighbour: str) -> bool: ...

    def judged(self, check: str) -> bool: ...

    def ask(self, request: Request) -> Reply:
        """Make one call."""

    def ask_each(self, requests: Iterable[Request]) -> list[Reply]:
        """The replies, up to the first that is not ok."""

    def ask_on_every_draw(
        self, operation: Operation, conv: Conv | None = None, scaled: bool = True
    ) -> list[Reply]:
        """`ask_each` on the trial's draws. Checks that ask the same share the calls."""

    @property
    def requests(self) -> Sequence[Request]:
        """The calls so far."""

    @property
    def culprits(self) -> dict[str, Request]:
        """For a check that compares no values, the request on which it failed."""

    @property
    def call_chains(self) -> dict[str, Sequence[Request]]:
        """For a check that fails only after other calls: those, and then the one that failed."""

    def under_custom_rule(self, conv: Conv, gradients: Sequence[Array | None]) -> Reply:
        """What the adapter's rule makes of these true gradients."""

    def note(
        self, check: str, record: CheckRecord, evidence: Comparison | Request | None = None
    ) -> None:
        """Give a verdict. Of several for one check, the first of the worst stands."""

    def note_refusal(self, check: str, reply: Reply) -> None:
        """Give the verdict for a reply that is not ok."""

    def allows(self, reply: Reply) -> bool:
        """Whether the reply is a refusal of a request that may be refused."""


def draws_of(trial: TrialView, scaled: bool) -> list[Draw]:
    return [t.draw if scaled else replace(t.draw, exponents={}) for t in trial.truths]


class Check:
    name: str
    # What it asks for. A draw holds an array for each of the operation's arguments.
    operation: Operation
    # Where it stands among a case's checks. That order is part of case ids, so new ones go last.
    position = 100
    # Whether a case that lists no checks has it.
    default = False
    # Whether every case has it, unlisted, so that it is no part of any id.
    implicit = False
    # What reports call the cases that have it, unless that is every case.
    label = ""
    # A custom rule says what first-order gradients are, and nothing of other derivatives.
    allows_custom_rule = False
    # Whether a backend must support it throughout its scope.
    binds_scope = True
    # Whether passing it shows that some values are right.
    compares_values = True
    # Whether the oracle has its truth for a convolution with neighbours.
    allows_neighbours = False
    # Whether it makes the case's plain calls again, and so may meet an intermittent fault in them.
    repeats_calls = False
    # The neighbour that it is about. Where a backend has none, it is not said to lack the check.
    neighbour = ""

    @property
    def needs(self) -> tuple[Operation, ...]:
        """It is left out for an executor that lacks one of these."""
        return (self.operation,)

    def is_offered(self, operations: Collection[str], offers: Collection[str]) -> bool:
        """`offers` are the gradients and the neighbours that an executor computes."""
        return all(needed.name in operations for needed in self.needs)

    @property
    def drawn(self) -> tuple[str, ...]:
        """The roles for which it needs data."""
        return self.operation.arguments

    def applies(self, wrt: Collection[str]) -> bool:
        """Whether it has something to compare when these gradients are asked for."""
        return bool(wrt)

    def truth(self, conv: Conv, draw: Draw, method: Gradients) -> dict[str, Array]:
        """Its exact results by name, for a geometry that need not be the case's."""
        return {}

    def run(self, trial: TrialView) -> None:
        raise NotImplementedError

    def proof(self, trial: TrialView, record: CheckRecord, evidence: Comparison | None) -> Proof:
        """`evidence` is the comparison that was noted with the record, if one was."""
        raise NotImplementedError
