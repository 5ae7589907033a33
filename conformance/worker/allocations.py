"""Guards what an adapter allocates during one call, and poisons what it does not initialise.

To guard a user's buffers, `numpy.empty`, `torch.zeros` and their kin are intercepted. Under
`assert_conforms` that happens in the user's own process, so it is confined. It lasts for one call
of the adapter. Libraries get the real functions, and threads that were already there real buffers.

The modules' own attributes stay as they are. For the call, each module's `__class__` becomes a
subclass, as Python's data model allows, because only a descriptor can tell who is asking.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import platform
import sys
import threading
from types import ModuleType
from typing import Any, Callable, Iterator, Sequence
from unittest import mock

import numpy as np

from conformance.model.dtypes import DTYPES
from conformance.model.replies import FRESH
from conformance.worker.guards import Arena, Guard, buffer_name
from conformance.worker.views import Placement, band_length

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
# glibc fills what it hands out with the complement of the low byte: all ones, a NaN in any dtype.
_NANS, _ZEROS = 0x100, 0xFF
# Their own code gets the real functions, which compilers must recognise by their identity.
_LIBRARIES = {
    "conformance",
    "unittest",
    "jax",
    "keras",
    "numba",
    "numpy",
    "tensorflow",
    "torch",
    "triton",
}
_KINDS = ("empty", "zeros", "ones", "full")
_NUMPY_FUNCTIONS = (*_KINDS, *(f"{kind}_like" for kind in _KINDS))
_TORCH_FUNCTIONS = (*_NUMPY_FUNCTIONS, "empty_strided")
_TORCH_METHODS = (*(f"new_{kind}" for kind in _KINDS), "new_empty_strided")
# The devices whose data pointers are addresses. On MPS one is a handle, and takes no offset.
_ADDRESSED = ("cpu", "cuda")
# The arena of the call that is running.
_active: list[Arena] = []


@contextlib.contextmanager
def poisoned(arena: Arena, users_code: bool) -> Iterator[None]:
    """`malloc` is poisoned for all code. A user's calls of `empty` and its kin are also guarded."""
    with contextlib.ExitStack() as stack:
        _active.append(arena)
        stack.callback(_active.pop)
        if users_code:
            _intercept(stack, np, _NUMPY_FUNCTIONS, _guarded_array)
        if users_code and "torch" in sys.modules:
            torch = sys.modules["torch"]
            _intercept(stack, torch, _TORCH_FUNCTIONS, _guarded_tensor)
            for name in _TORCH_METHODS:
                switch = _Switch(name, _guarded_tensor, getattr(torch.Tensor, name))
                stack.enter_context(mock.patch.object(torch.Tensor, name, switch))
        # Filling gigabytes would double the time of a large call.
        if not arena.lean and (mallopt := _mallopt()):
            stack.callback(mallopt, _M_PERTURB, 0)
            mallopt(_M_PERTURB, _NANS if arena.pattern(FRESH, "float32") else _ZEROS)
        yield


def keep_freed_memory() -> None:
    """Have `malloc` reuse blocks of up to 32 MiB, and not return them to the system at once.

    Poison touches every page of a block. TensorFlow reserves 30 MB for the gradient of even a tiny
    case, and mapping those pages anew would take most of each call.
    """
    if mallopt := _mallopt():
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)


@functools.lru_cache(maxsize=None)
def _mallopt() -> Any:
    if platform.libc_ver()[0] != "glibc" or "MALLOC_PERTURB_" in os.environ:
        return None
    return ctypes.CDLL(None).mallopt


class _Switch:
    """A module's function or a tensor's method: the real one, or one that guards its result."""

    def __init__(self, name: str, guarded: Callable[[Arena, Any, bool], Any], method: Any = None):
        self._name, self._guarded, self._method = name, guarded, method

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        real = self._method.__get__(instance, owner) if self._method else vars(instance)[self._name]
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            return real

        def guarding(*arguments: Any, **keywords: Any) -> Any:
            fresh = real(*arguments, **keywords)
            if (
                not _active
                or "out" in keywords
                or threading.current_thread() in _active[-1].bystanders
            ):
                return fresh
            return self._guarded(_active[-1], fresh, "empty" not in self._name)

        return guarding

    def __set__(self, module: Any, value: Any) -> None:
        """Having this makes it take precedence over a module's own attribute."""
        vars(module)[self._name] = value


def _intercept(
    stack: contextlib.ExitStack, module: ModuleType, names: Sequence[str], guarded: Any
) -> None:
    base: Any = type(module)
    stack.callback(setattr, module, "__class__", base)
    module.__class__ = _switching(base, names, guarded)


@functools.lru_cache(maxsize=8)
def _switching(base: type, names: Sequence[str], guarded: Any) -> Any:
    return type("module", (base,), {name: _Switch(name, guarded) for name in names})


def _guarded_array(arena: Arena, fresh: Any, filled: bool) -> Any:
    if type(fresh) is not np.ndarray or fresh.dtype.name not in DTYPES or not fresh.size:
        return fresh
    strides = tuple(stride // fresh.itemsize for stride in fresh.strides)
    placement = Placement(fresh.shape, strides, 0, fresh.size).with_bands()
    array = arena.watch_array(FRESH, arena.storage(FRESH, fresh.dtype, placement), placement)
    if filled:
        array[...] = fresh
    return array


def _guarded_tensor(arena: Arena, fresh: Any, filled: bool) -> Any:
    torch = sys.modules["torch"]
    real = type(fresh) is torch.Tensor and fresh.layout == torch.strided and not fresh.is_meta
    transformed = getattr(torch._C, "_are_functorch_transforms_active", bool)()
    dtype = str(fresh.dtype).partition(".")[2]
    if not real or transformed or dtype not in DTYPES or not fresh.numel():
        return fresh
    span = sum((size - 1) * stride for size, stride in zip(fresh.shape, fresh.stride())) + 1
    placement = Placement(tuple(fresh.shape), fresh.stride(), 0, span)
    tensor = guarded_tensor(arena, FRESH, placement, dtype, fresh.device)
    if filled:
        tensor.copy_(fresh.detach())
    return tensor.requires_grad_(fresh.requires_grad)


def guarded_tensor(
    arena: Arena, role: str, placement: Placement, dtype: str, device: Any, fill: bool = True
) -> Any:
    """A PyTorch tensor of poison between guard bands, in the device's own memory.

    Where it can, its storage starts after the first band, so that its `storage_offset` is that of
    the placement.
    Without `fill`, only the bands are poisoned.
    """
    torch, itemsize = sys.modules["torch"], DTYPES[dtype].itemsize
    banded, pattern = placement.with_bands(), arena.pattern(role, dtype)
    integers = getattr(torch, f"int{8 * itemsize}")
    if fill:
        bits = torch.full([banded.size], pattern, dtype=integers, device=device)
    else:
        bits = torch.empty([banded.size], dtype=integers, device=device)
        bits[: banded.offset] = bits[banded.offset + placement.size :] = pattern
    whole = bits.view(getattr(torch, dtype))
    if hasattr(bits, "untyped_storage") and bits.device.type in _ADDRESSED:
        storage = bits.untyped_storage()[band_length(placement.size) * itemsize :]
        where = placement.offset, placement.shape, placement.strides
        tensor = whole.new_empty(0).set_(storage, *where)
    else:
        tensor = whole.as_strided(banded.shape, banded.strides, banded.offset).detach()
    guard = Guard(buffer_name(role, placement), banded, pattern, lambda p: bits[p].cpu().numpy())
    arena.watch(guard, tensor if role == FRESH else None)
    return tensor
