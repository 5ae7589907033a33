"""A case: what it computes, with its checks, its name and its id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conformance.model.computation import Computation
from conformance.spec.identity import case_id
from conformance.spec.resolved_keys import plain_keys, with_literals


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
        return plain_keys(self) | {"repeat": self.repeat, "checks": list(self.checks)}
