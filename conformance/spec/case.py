"""A case: what it computes, with its checks, its name and its id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conformance.model.computation import Computation
from conformance.spec.identity import brief, case_id
from conformance.spec.resolved_keys import plain_keys, with_literals
from conformance.spec.validation import many

_OWN = ("expect", "kernel_shape", "bias_shape", "repeat", "checks")


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a case was written. None of it changes what the case computes."""

    name: str = "case"
    file: str = ""
    line: int = 1
    description: str = ""
    source: str = ""
    tags: tuple[str, ...] = ()
    reported_backend: str | None = None
    reported_versions: tuple[str, ...] = ()
    reported_python: str | None = None


@dataclass(frozen=True, eq=False)
class Case(Computation):
    repeat: int
    checks: tuple[str, ...]
    npz: str | None = None
    origin: Origin = Origin()
    variant: str = ""
    # The cases that run first, in the same executor.
    after: tuple["Case", ...] = ()

    @property
    def name(self) -> str:
        return f"{self.origin.name}[{self.variant}]" if self.variant else self.origin.name

    @cached_property
    def id(self) -> str:
        return case_id(self._plain_keys(), self.literals)

    def keys(self) -> dict[str, Any]:
        """The case as the keys of a case file, all resolved."""
        return with_literals(self._plain_keys(), self.literals, self.npz)

    def _plain_keys(self) -> dict[str, Any]:
        keys = self._own_keys()
        if self.after:
            keys["after"] = [self._changes(neighbour) for neighbour in self.after]
        return keys

    def _own_keys(self) -> dict[str, Any]:
        return plain_keys(self) | {"repeat": self.repeat, "checks": list(self.checks)}

    def inherited_keys(self) -> dict[str, Any]:
        """What a neighbour takes from this case, unless `after` says otherwise."""
        keys = brief(self._own_keys())
        return {k: v for k, v in keys.items() if k not in _OWN and "literal" not in many(v)}

    def _changes(self, neighbour: "Case") -> dict[str, Any]:
        theirs = {k: v for k, v in neighbour._own_keys().items() if "literal" not in many(v)}
        inherited, short = self.inherited_keys(), brief(theirs)
        return {key: value for key, value in theirs.items() if short.get(key) != inherited.get(key)}
