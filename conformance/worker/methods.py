"""Which operations an adapter has, and the mistakes by which it may seem to lack one."""

from __future__ import annotations

import difflib
import inspect
from typing import Any, Sequence

from conformance.model.adapter import Adapter, is_built_in
from conformance.model.conv import NEIGHBOURS
from conformance.model.operations import BACKWARD, FORWARD, OPERATIONS, STEP
from conformance.model.roles import DIFFERENTIABLE, OPERANDS

# How alike two names must be: alone, and where the method also takes the other's arguments.
_MISSPELT, _SIMILAR = 0.88, 0.6
# The arguments that a method takes by keyword, in a case that has them.
_FURTHER = ("residual", "norm", "state", "final_cotangent")
_OTHER_NAMES = {"backward": ("bwd", "grad", "grads", "gradient", "gradients", "vjp")}


def operations_of(adapter: Adapter) -> list[str]:
    """Raises TypeError for a method that is misnamed, or that takes other arguments."""
    operations = [name for name in OPERATIONS if _implements(adapter, name)]
    # Without a state, a method of this name is the adapter's own business.
    if STEP.name in operations and not (
        is_built_in(adapter.step) or _declared(adapter, "neighbours")
    ):
        operations.remove(STEP.name)
    if not is_built_in(type(adapter)):
        _reject_near_misses(adapter)
    if not {FORWARD.name, BACKWARD.name} & set(operations):
        raise TypeError(f"{type(adapter).__name__} has no forward method, and no backward one")
    for name in (name for name in operations if not is_built_in(getattr(adapter, name))):
        if not _takes(getattr(adapter, name), OPERATIONS[name].arguments):
            wanted = list(inspect.signature(getattr(Adapter, name)).parameters)
            raise TypeError(f"{name} must take the arguments {wanted}")
    return operations


def offered_by(adapter: Adapter) -> dict[str, list[str]]:
    """The gradients and the neighbours that its class names. Raises TypeError for a wrong one."""
    offered = {}
    for name, known in ("gradients", DIFFERENTIABLE), ("neighbours", NEIGHBOURS):
        words = _declared(adapter, name)
        if words and not set(words) <= set(known):
            raise TypeError(f"{name}={words!r}: expected any of {', '.join(known)}")
        offered.update({name: words} if words else {})
    return offered


def _declared(adapter: Adapter, name: str) -> list[str]:
    value = getattr(type(adapter), name, None)
    return (
        [value]
        if isinstance(value, str)
        else list(value)
        if isinstance(value, (tuple, list))
        else []
    )


def _implements(adapter: Adapter, name: str) -> bool:
    method = getattr(adapter, name)
    return method is not None and getattr(method, "__func__", None) is not getattr(Adapter, name)


def _takes(method: Any, arguments: Sequence[str]) -> bool:
    try:
        signature = inspect.signature(method)
        further = {name: None for name in signature.parameters if name in _FURTHER}
        signature.bind("conv", *arguments, **further)
    except TypeError:
        return False
    except ValueError:
        # A function from a C extension does not tell.
        pass
    return True


def _reject_near_misses(adapter: Adapter) -> None:
    """A misnamed method is never called, so its checks are left out or go to the base class."""
    classes = type(adapter).__mro__
    ours = list(filter(is_built_in, classes))
    own = {*vars(adapter), *(name for c in classes if c not in ours for name in vars(c))}
    inherited = {name for c in ours for name in vars(c)}
    wanted = {name: operation.arguments for name, operation in OPERATIONS.items()}
    if not _declared(adapter, "neighbours"):
        del wanted[STEP.name]
    if "convolve" in inherited:
        wanted["convolve"] = OPERANDS
    for name in sorted(n for n in own - inherited if not n.startswith("_")):
        method = inspect.getattr_static(adapter, name)
        if not (callable(method) or isinstance(method, (staticmethod, classmethod))):
            continue
        meant = max(wanted, key=lambda other: _likeness(name, other))
        likeness = _likeness(name, meant)
        fits = likeness >= _SIMILAR and _takes(getattr(adapter, name), wanted[meant])
        if meant not in own and (fits or likeness >= _MISSPELT):
            raise TypeError(
                f"{type(adapter).__name__} has the method {name}; did you mean {meant}? "
                "If it is a helper, start its name with an underscore"
            )


def _likeness(name: str, meant: str) -> float:
    if name in _OTHER_NAMES.get(meant, ()):
        return _SIMILAR
    one, other = (text.lower().replace("_", "") for text in (name, meant))
    return difflib.SequenceMatcher(None, one, other).ratio()
