"""Copies a user's layer, so that nothing we do to the copy can reach the layer.

`copy.deepcopy` drops the hooks on parameters, leaves closures pointing at the original, and raises
on locks, handles and tensors that are not leaves.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import types
from typing import Any

import torch

# A layer may have cached its kernel under any version so far, so a copy must not start at 0.
_VERSIONS_SKIPPED = 100
_CONTAINERS = (dict, list, set, tuple)


def copy_of(layer: Any) -> Any:
    return _Copier().copied(layer)


class _Copier:
    def __init__(self) -> None:
        # As `deepcopy` keeps it: by the id of each original, its copy.
        self._memo: dict[int, Any] = {}

    def copied(self, value: Any) -> Any:
        if id(value) not in self._memo:
            self._memo[id(value)] = self._new(value)
        return self._memo[id(value)]

    def _new(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self._tensor(value)
        if isinstance(value, torch.jit.ScriptModule):
            return self._scripted(value)
        if isinstance(value, torch.nn.Module):
            return self._filled(value, object.__new__(type(value)))
        if isinstance(value, _CONTAINERS):
            return self._container(value)
        if isinstance(value, types.MethodType):
            return types.MethodType(value.__func__, self._captured(value.__self__))
        if isinstance(value, functools.partial):
            arguments, keywords = self.copied(value.args), self.copied(value.keywords)
            return functools.partial(self.copied(value.func), *arguments, **keywords)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        with contextlib.suppress(Exception):
            return copy.deepcopy(value, self._memo)
        # A helper object may hold a cache beside whatever cannot be copied.
        self._memo.pop(id(value), None)
        with contextlib.suppress(Exception):
            return self._filled(value, copy.copy(value))
        return value

    def _filled(self, original: Any, new: Any) -> Any:
        self._memo[id(original)] = new
        vars(new).update({name: self.copied(item) for name, item in vars(original).items()})
        return new

    def _tensor(self, tensor: Any) -> Any:
        """Tensors that share a storage go on doing so."""
        new = copy.deepcopy(tensor.detach(), self._memo)
        if isinstance(tensor, torch.nn.Parameter):
            new = torch.Tensor._make_subclass(type(tensor), new, tensor.requires_grad)
            self._filled(tensor, new)
            for hook in (tensor._backward_hooks or {}).values() if tensor.requires_grad else ():
                new.register_hook(self.copied(hook))
            for _ in range(0 if tensor.is_inference() else min(tensor._version, _VERSIONS_SKIPPED)):
                torch.autograd.graph.increment_version(new)
        return new

    def _scripted(self, module: Any) -> Any:
        """Its state lies in C++, which copies a parameter as a function of the original."""
        with torch.no_grad():
            return copy.deepcopy(module)

    def _container(self, original: Any) -> Any:
        if isinstance(original, tuple):
            items = [self.copied(item) for item in original]
            return getattr(original, "_make", type(original))(items)
        new = self._memo[id(original)] = copy.copy(original)
        new.clear()
        if isinstance(original, dict):
            for key, item in original.items():
                new[self._captured(key)] = self.copied(item)
        else:
            (new.extend if isinstance(new, list) else new.update)(map(self.copied, original))
        return new

    def _function(self, function: Any) -> Any:
        """A closure that has captured the layer gets the copy."""
        if not function.__closure__:
            return function
        cells = tuple(types.CellType() for _ in function.__closure__)
        code, names = function.__code__, function.__globals__
        new = types.FunctionType(code, names, function.__name__, function.__defaults__, cells)
        new.__kwdefaults__, self._memo[id(function)] = function.__kwdefaults__, new
        vars(new).update(vars(function))
        for cell, old in zip(cells, function.__closure__):
            # A cell is empty until its variable is assigned.
            with contextlib.suppress(ValueError):
                cell.cell_contents = self._captured(old.cell_contents)
        return new

    def _captured(self, value: Any) -> Any:
        """Other objects that code refers to, such as a compiler's state, are shared."""
        own = (torch.nn.Module, torch.Tensor, types.FunctionType, types.MethodType, *_CONTAINERS)
        return self.copied(value) if isinstance(value, own) else self._memo.get(id(value), value)
