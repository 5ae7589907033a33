"""What a subject offers: the cases that it can take, and how a case is adapted to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from conformance.checks.registry import REGISTRY, applicable, default_checks
from conformance.model.activations import written
from conformance.model.conv import NEIGHBOURS
from conformance.model.roles import DIFFERENTIABLE
from conformance.oracle.magnitudes import is_scalable
from conformance.spec.case import OPTIONAL_ACTIVATION, Case
from conformance.spec.conditions import Condition, named_values, read_condition
from conformance.spec.features import FEATURES
from conformance.spec.neighbours import check_neighbours
from conformance.spec.problems import Problem

EVERYTHING = read_condition({})
# An interface may take another spelling of a padding. What it says of these keys is final.
_NEVER_RESPELT = ("memory", "autocast", "padding_mode")


def names_split(scope: Condition | None) -> bool:
    """A subject gets split cases only if its scope asks for them."""
    entries = scope.only(["split"]).alternatives if scope else ()
    return any(entry.wanted != "none" for one in entries for entry in one)


@dataclass(frozen=True)
class Exclusion:
    """The entry that keeps a case from a subject."""

    text: str
    # Whether the entry comes from the function's signature, and not from a scope.
    lacks_argument: bool = False


@dataclass(frozen=True)
class Offer:
    # What it is meant to compute: as the user wrote it, and with what `like` and the subject add.
    written_scope: Condition | None = None
    scope: Condition | None = None
    # The keys whose entries come from a function's signature, and from a layer that is built.
    lacking: tuple[str, ...] = ()
    built: tuple[str, ...] = ()
    # The cases that its API has arguments for.
    interface: Condition = EVERYTHING
    # Those of them that its framework is known to compute, and not to refuse.
    implemented: Condition = EVERYTHING
    # The neighbours that it computes where a case has them.
    neighbours: tuple[str, ...] = ()
    # What it always computes.
    activation: str | None = None
    activation_parameters: tuple[float, ...] = ()
    residual: str | None = None
    gradients: tuple[str, ...] = DIFFERENTIABLE
    has_forward: bool = True

    @property
    def splits(self) -> bool:
        return names_split(self.scope)

    @cached_property
    def bounds(self) -> Condition:
        """What an adapted case must meet to be put to it."""
        # A case with a state asks for the final one by default, and can be adapted not to.
        taken = [*self.neighbours, *["final_state"] * ("state" in self.neighbours)]
        lacking = [name for name in NEIGHBOURS if name not in taken]
        entries = {name: FEATURES[name].words[0] for name in lacking}
        if not self.splits:
            entries["split"] = "none"
        if self.activation:
            entries["activation"] = written(self.activation, self.activation_parameters)
        if self.residual:
            entries["residual"] = self.residual
        if not self.has_forward:
            # A request with no meaning has no output, and so no cotangent.
            entries["expect"] = {"not": "rejected"}
        return (self.scope or EVERYTHING) & read_condition(entries)

    @cached_property
    def generated(self) -> Condition:
        """Where cases are made."""
        needs_bias = self.gradients == ("bias",)
        biased = read_condition({"bias": True} if needs_bias else {})
        return self.bounds & self.interface & self.implemented & biased

    def named_values(self) -> list[tuple[str, Condition]]:
        """The values that the user's scope names, each of which some case must have."""
        return named_values(self.written_scope) if self.written_scope else []

    def covers(self, case: Case) -> bool:
        """Whether an adapted case, and each call that comes before it, is inside the scope."""
        return all(map(self.bounds.holds, (case, *case.after)))

    def is_made(self, case: Case) -> bool:
        """Whether an adapted case, and each call that comes before it, is where cases are made."""
        return all(map(self.generated.holds, (case, *case.after)))

    def why_not(self, case: Case) -> Exclusion | None:
        """What keeps an adapted case from the subject. A case that the user has written is run
        even where it cannot be given, and so gets a verdict that says so."""
        if not self.covers(case):
            entry = self.bounds.unmet(case, *case.after)[0]
            if entry.key in self.lacking:
                return Exclusion(f"{{{entry}}} (it has no argument for that)", lacks_argument=True)
            if entry.key in self.built:
                return Exclusion(f"{{{entry}}} (as the layer was built)")
            return Exclusion(f"{{{entry}}}")
        unmet = self._final_interface.unmet(case) if case.origin.is_bundled else []
        return Exclusion(f"{{{unmet[0]}}} (it cannot be given that)") if unmet else None

    @cached_property
    def _final_interface(self) -> Condition:
        return self.interface.only(_NEVER_RESPELT)

    def adapt(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Leaves out a case that has become the same as another."""
        seen: set[str] = set()
        for case in cases:
            adapted = self.adapted(case)
            if adapted is case or adapted.id not in seen:
                seen |= set() if adapted is case else {adapted.id}
                yield adapted

    def adapted(self, case: Case) -> Case:
        """With the neighbours that the subject always has, and asking only for what it gives.
        A case that cannot have them stays as it is, and so lies outside the scope."""
        old = conv = case.conv
        if self.activation and not old.activation:
            parameters = self.activation_parameters
            conv = replace(conv, activation=self.activation, activation_parameters=parameters)
        if OPTIONAL_ACTIVATION in case.origin.tags and "activation" not in self.neighbours:
            conv = replace(conv, activation=None, activation_parameters=())
        wanted = set(old.wrt)
        if self.residual and not old.residual:
            conv = replace(conv, residual=self.residual)
            wanted |= {"residual"} if "input" in wanted else set()
        if old.final_state and "state" in self.neighbours and "final_state" not in self.neighbours:
            memory = {role: view for role, view in conv.memory.items() if role != "final_cotangent"}
            conv = replace(conv, final_state=False, memory=memory)
        offered = [r for r in DIFFERENTIABLE if r in self.gradients and r in conv.operands]
        offered = [role for role in offered if role != "bias" or case.bias]
        wrt = tuple(role for role in offered if role in wanted)
        wrt = wrt if wrt or self.has_forward else tuple(offered)
        if conv is old and wrt == old.wrt:
            return case
        # The results that a report has given are those of the case as it was.
        operands = {k: v for k, v in case.literals.items() if k not in REGISTRY}
        adapted = _with_its_checks(replace(case, conv=replace(conv, wrt=wrt), literals=operands))
        try:
            check_neighbours(adapted)
        except Problem:
            return case
        return replace(adapted, after=tuple(map(self.adapted, case.after)))


def _with_its_checks(case: Case) -> Case:
    conv = case.conv
    names = {*case.checks, *default_checks(conv.wrt)} - ({"final_state"} - set(conv.neighbours))
    names = {name for name in names if REGISTRY[name].allows_neighbours or not conv.neighbours}
    checks = case.checks if case.expect == "rejected" else applicable(names, conv.wrt)
    magnitude = case.magnitude if is_scalable(conv) else {} if case.after else None
    return replace(case, checks=checks, magnitude=magnitude)
