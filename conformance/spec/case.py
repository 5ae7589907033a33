"""A case: what it computes, with its checks, its name and its id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from conformance.model.computation import Computation
from conformance.spec.identity import brief, case_id
from conformance.spec.keys import CONV_KEYS, KEYS
from conformance.spec.literals import with_literals
from conformance.spec.validation import many

# The file and the name of the cases that are generated.
FITTED = "fitted"
# The same for those that are made for a branch of the subject's code.
STEERED = "steered"
# With this tag, an op of the user's need not follow the case's autocast.
OPT_IN = "opt-in"
# A subject that offers no activation gets a case with this tag without its own.
OPTIONAL_ACTIVATION = "optional-activation"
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
    # Whether it comes with this package.
    is_bundled: bool = False


@dataclass(frozen=True, eq=False)
class Case(Computation):
    repeat: int
    checks: tuple[str, ...]
    npz: str | None = None
    origin: Origin = Origin()
    # Its values on the axes of its matrix, as in op=conv,stride=2.
    combination: str = ""
    # The cases that run first, in the same executor.
    after: tuple["Case", ...] = ()

    @property
    def name(self) -> str:
        return f"{self.origin.name}[{self.combination}]" if self.combination else self.origin.name

    @cached_property
    def id(self) -> str:
        return case_id(self._plain_keys(), self.literals)

    def keys(self) -> dict[str, Any]:
        """The case as the keys of a case file, all resolved."""
        return with_literals(self._plain_keys(), self.literals, self.npz)

    def _plain_keys(self, but: str = "") -> dict[str, Any]:
        """Literal values stand as the word `literal`."""
        values = {
            name: key.of(self)
            if key.of
            else getattr(self.conv if name in CONV_KEYS else self, name)
            for name, key in KEYS.items()
            if name != but
        }
        return {name: _as_written(value) for name, value in values.items() if value is not None}

    def inherited_keys(self) -> dict[str, Any]:
        """What a predecessor takes from this case, unless `after` says otherwise."""
        keys = brief(self._plain_keys(but="after"))
        return {k: v for k, v in keys.items() if k not in _OWN and "literal" not in many(v)}

    def changes_in(self, predecessor: "Case") -> dict[str, Any]:
        """The keys that `after` gives for a predecessor."""
        theirs = {
            k: v
            for k, v in predecessor._plain_keys(but="after").items()
            if "literal" not in many(v)
        }
        inherited, short = self.inherited_keys(), brief(theirs)
        return {key: value for key, value in theirs.items() if short.get(key) != inherited.get(key)}


def _as_written(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_as_written(item) for item in value]
    return dict(value) if isinstance(value, dict) else value
