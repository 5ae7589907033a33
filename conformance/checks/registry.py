"""Every check: each module of this folder that has a `CHECKS` adds them."""

import importlib
import pkgutil
from collections.abc import Collection, Iterable

import conformance.checks
from conformance.checks.base import Check
from conformance.model.operations import CUSTOM_RULE, OPERATIONS

# Modules that use the registry, and so cannot be part of it.
_USERS = ("registry", "solving")


def _found() -> Iterable[Check]:
    for module in pkgutil.iter_modules(conformance.checks.__path__):
        if module.name not in _USERS:
            imported = importlib.import_module(f"conformance.checks.{module.name}")
            yield from getattr(imported, "CHECKS", ())


REGISTRY = {check.name: check for check in sorted(_found(), key=lambda c: (c.position, c.name))}
DEFAULT_CHECKS = tuple(name for name, check in REGISTRY.items() if check.default)
# By their rows in the heat map.
LABELLED = {check.label: name for name, check in REGISTRY.items() if check.label}


def applicable(names: Collection[str], wrt: Collection[str]) -> tuple[str, ...]:
    """Those of the checks that have something to compare when these gradients are asked for."""
    listed = (check for name, check in REGISTRY.items() if name in names and not check.implicit)
    return tuple(check.name for check in listed if check.applies(wrt))


def default_checks(wrt: Collection[str], state: bool = False) -> tuple[str, ...]:
    """Those of a case that lists none."""
    return applicable([*DEFAULT_CHECKS, *["final_state"] * state], wrt)


def left_out(operations: Collection[str], offers: Collection[str]) -> list[str]:
    """The checks that an executor cannot be asked for. `offers` are the gradients and the
    neighbours that it computes."""
    ruled = CUSTOM_RULE.name in operations
    return [
        name
        for name, check in REGISTRY.items()
        if not check.is_offered(operations, offers) or (ruled and not check.allows_custom_rule)
    ]


def in_running_order(names: Iterable[str]) -> list[Check]:
    order = list(OPERATIONS)
    checks = [REGISTRY[name] for name in names]
    return sorted(checks, key=lambda check: order.index(check.operation.name))
