"""A PyTorch layer that derives its kernel: by a parametrisation, a hook, or a user's function."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from conformance import Conv
from conformance.model.adapter import Array, Inexpressible

from ..base.derivations import ROLES, Derivation, Operands, Values, operand
from ..base.layers import weight_named
from .copying import copy_of
from .graphs import has_custom_backward

# A central difference takes this share of each parameter's peak, and may be off by this share.
_STEP, _SLACK = 2.0**-8, 0.03
# A derivation is followed over so many points, to see whether it has jumps.
_POINTS = 32


def _weight_hooks(module: Any) -> list[Any]:
    """Those by which the older weight_norm, spectral_norm and pruning set an attribute."""
    hooks = getattr(module, "_forward_pre_hooks", {}).values()
    return [hook for hook in hooks if type(hook).__module__.startswith("torch.nn.utils")]


def managed_names(layer: Any) -> list[str]:
    """The paths of the tensors that PyTorch derives for the layer."""
    found = []
    for path, module in layer.named_modules():
        names = list(module._modules.get("parametrizations") or ()) if _is_eager(module) else []
        names += [
            getattr(hook, "name", None) or hook._tensor_name for hook in _weight_hooks(module)
        ]
        found += [f"{path}.{name}".lstrip(".") for name in names]
    return found


def _is_eager(module: Any) -> bool:
    return not isinstance(module, torch.jit.ScriptModule)


def _found(layer: Any, role: str, shape: tuple[int, ...]) -> Callable[[Any], Any] | None:
    """Picks the tensor of this shape, among the derived ones and the other parameters."""
    managed, settled = managed_names(layer), copy_of(layer)
    shapes = {name: attrgetter(name)(settled).shape for name in managed}
    sources = tuple(f"{name}_" for name in managed)
    for name, parameter in layer.named_parameters():
        if "parametrizations." not in name and not name.startswith(sources):
            shapes[name] = parameter.shape
    name = weight_named(shapes, role, shape)
    return attrgetter(name) if name else None


class TorchDerivation(Derivation):
    """A derivation may have a state, as spectral norm and a quantiser do. Every call starts from
    the same state, so that it has the same kernel."""

    def __init__(
        self, layer: Any, conv: Conv, bias: bool, given: Mapping[str, Any], seed: int
    ) -> None:
        """`layer` is ours to change, and is in the mode of the plain calls."""
        parameters = {n: p for n, p in layer.named_parameters() if p.is_floating_point()}
        trainable = [name for name, parameter in parameters.items() if parameter.requires_grad]
        super().__init__({n: _array(p) for n, p in parameters.items()}, trainable, seed)
        self._layer, self._shapes, self._is_given = layer, list(map(conv.shape, ROLES)), bool(given)
        self._functions = [
            given.get(role) or _found(layer, role, conv.shape(role)) for role in ROLES
        ]
        if bool(self._functions[1]) != bias:
            raise Inexpressible(f"the layer has {'no such' if bias else 'a'} bias")
        write(layer, self.values)
        # The layer as one derivation leaves it, and the names of the buffers which that changes.
        self._settled = copy_of(layer)
        self._derived(self._settled)
        before = dict(layer.named_buffers())
        after = self._settled.named_buffers()
        self._state = [n for n, b in after if n in before and not torch.equal(b, before[n])]
        self._starts = {layer.training: layer}

    def new_layer(self) -> Any:
        return copy_of(self._layer)

    @contextlib.contextmanager
    def from_the_start(self, layer: Any) -> Iterator[None]:
        """Round a call of a layer from `new_layer`, in whichever mode that is now."""
        if layer.training not in self._starts:
            self._starts[layer.training] = self._start_for(layer.training)
        for name in self._state:
            path, _, own = name.rpartition(".")
            start = self._starts[layer.training].get_buffer(name)
            layer.get_submodule(path)._buffers[own] = start.clone()
        with _same_random_numbers(layer):
            yield

    def _start_for(self, training: bool) -> Any:
        with torch.inference_mode(False), torch.autocast("cpu", enabled=False):
            wanted = self.operands(self.values)
            for start in self._settled, self._layer:
                layer = copy_of(start)
                layer.train(training)
                if all(map(np.array_equal, self._arrays(layer), wanted)):  # type: ignore[arg-type]
                    return start
        raise Inexpressible("it derives another kernel in this mode")

    def _derived(self, layer: Any) -> list[Any]:
        with torch.enable_grad(), _same_random_numbers(layer):
            for module in layer.modules():
                for hook in _weight_hooks(module):
                    hook(module, ())
            triples = zip(self._functions, ROLES, self._shapes)
            return [
                operand(f, layer, role, shape).reshape(shape) for f, role, shape in triples if f
            ]

    def _arrays(self, layer: Any) -> Operands:
        return [*map(_array, self._derived(layer)), None][:2]

    def _with(self, values: Values) -> Any:
        layer = self.new_layer()
        write(layer, values)
        for parameter in layer.parameters():
            # A hook on a parameter is part of what is checked.
            (parameter._backward_hooks or {}).clear()
        return layer

    def operands(self, values: Values) -> Operands:
        return self._arrays(self._with(values))

    def carried(self, values: Values, gradients: Operands) -> Values:
        layer = self._with(values)
        leaves = [layer.get_parameter(name) for name in self.trainable]
        pairs = [(t, g) for t, g in zip(self._derived(layer), gradients) if t.requires_grad]
        found = [None] * len(leaves)
        if pairs and leaves:
            cotangents = [torch.tensor(g).to(t) for t, g in pairs]
            found = torch.autograd.grad(
                [t for t, _ in pairs], leaves, cotangents, allow_unused=True
            )
        return {
            name: np.zeros(leaf.shape) if gradient is None else _array(gradient)
            for name, leaf, gradient in zip(self.trainable, leaves, found)
        }

    def flaw(self) -> str:
        """Autograd takes the derivation's own backward pass on trust, so differences check it.
        What a user's function says in plain operations, such as a detach, is meant."""
        derived = self._derived(self._with(self.values))
        is_stated = self._is_given and not any(map(has_custom_backward, derived))
        if is_stated or derived[0].element_size() < 4:
            return ""
        # In inference the state stands still, as the gradient takes it to.
        frozen = object.__new__(TorchDerivation)
        vars(frozen).update(vars(self), _layer=copy_of(self._settled))
        frozen._layer.eval()
        cotangents = self.cotangents(frozen.operands(self.values))
        carried, weights = frozen.carried(self.values, cotangents), _joined(cotangents)
        for name in self.trainable:
            direction = self.drawn("direction")[name]
            near, far = (
                frozen._slope(name, self.values[name], direction, n * _STEP) for n in (1, 2)
            )
            claimed, found = float(np.vdot(carried[name], direction)), float(weights @ near)
            rounding = (
                2.0**-20 / _STEP * np.linalg.norm(weights * _joined(frozen.operands(self.values)))
            )
            slack = _SLACK * np.linalg.norm(weights * near) + 4 * abs(weights @ (near - far))
            if abs(claimed - found) > slack + rounding and not frozen._has_jumps(name):
                return (
                    f"{name}: the derivation of the kernel has a wrong gradient. In one direction "
                    f"it gives {claimed:.4g}, and differences give {found:.4g}. If that is meant, "
                    "write it with detach() in kernel="
                )
        return ""

    def _at(self, name: str, value: Array) -> Array:
        return _joined(self.operands({**self.values, name: np.asarray(value)}))

    def _slope(self, name: str, value: Array, direction: Array, step: float) -> Array:
        ahead, behind = (self._at(name, value + sign * step * direction) for sign in (1, -1))
        return np.asarray((ahead - behind) / (2 * step))

    def _has_jumps(self, name: str) -> bool:
        """Whether the slopes along a long way fail to add up to the change, as with rounding. The
        gradient is then a convention, such as the straight-through one."""
        start, way = self.values[name], self.drawn("way")[name] - self.values[name]
        places = (start + (n + 0.5) / _POINTS * way for n in range(_POINTS))
        added = sum(self._slope(name, place, way, 2.0**-14) for place in places) / _POINTS
        change = self._at(name, start + way) - self._at(name, start)
        return bool(
            np.linalg.norm(added - change) > 0.1 * np.linalg.norm(change) or not change.any()
        )


def write(layer: Any, values: Values) -> None:
    """In place, as an optimiser does."""
    with torch.no_grad():
        for name, array in values.items():
            layer.get_parameter(name).copy_(torch.tensor(array))


@contextlib.contextmanager
def _same_random_numbers(layer: Any) -> Iterator[None]:
    devices = list({p.device for p in layer.parameters() if p.is_cuda})
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(0)
        for device in devices:
            torch.cuda.default_generators[device.index].manual_seed(0)
        yield


def _array(tensor: Any) -> Array:
    return np.array(tensor.detach().cpu().double().numpy())


def _joined(operands: Operands) -> Array:
    return np.concatenate([array.ravel() for array in operands if array is not None])
