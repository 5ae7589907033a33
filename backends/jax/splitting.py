"""Split convolutions in JAX: arrays on a mesh, whose axes are named after those that they split."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from conformance import Conv
from conformance.model.adapter import Array, CannotCheck
from conformance.model.operations import OPERATIONS
from conformance.model.roles import is_wanted
from conformance.model.splits import device_count

from ..base.framework import FrameworkAdapter


class Splitting(FrameworkAdapter):
    platform: str

    def require_devices(self, conv: Conv) -> None:
        needed, found = device_count(conv), len(jax.devices(self.platform))
        if needed > found:
            raise CannotCheck(
                f"a case needs {needed} devices, and JAX has {found}. For virtual ones, start it "
                f"with XLA_FLAGS=--xla_force_host_platform_device_count={max(needed, 4)}"
            )

    def mesh(self, conv: Conv) -> Any:
        devices = jax.devices(self.platform)[: math.prod(conv.devices)]  # type: ignore[arg-type]
        return jax.sharding.Mesh(np.array(devices).reshape(conv.devices), conv.split)

    def sharding(self, conv: Conv, rank: int, dimensions: Sequence[int | None]) -> Any:
        names = dict(zip(dimensions, conv.split))  # type: ignore[arg-type]
        return jax.NamedSharding(self.mesh(conv), jax.P(*map(names.get, range(rank))))

    def placed(self, conv: Conv, tensor: Any, dimensions: Sequence[int | None]) -> Any:
        """Only inside a compiled function can parts be uneven, so there they start as copies."""
        axes = zip(dimensions, conv.devices)  # type: ignore[arg-type]
        even = [at if at is not None and tensor.shape[at] % n == 0 else None for at, n in axes]
        return jax.device_put(tensor, self.sharding(conv, tensor.ndim, even))

    def held(self, conv: Conv, tensor: Any, dimensions: Sequence[int | None]) -> Any:
        return jax.lax.with_sharding_constraint(
            tensor, self.sharding(conv, tensor.ndim, dimensions)
        )

    def on_the_mesh(self, conv: Conv, step: Any, given: Sequence[Any], taken: Sequence[Any]) -> Any:
        """The step, with its arguments and results split along these dimensions."""

        def split_step(*tensors: Any) -> list[Any]:
            split = [t if t is None else self.held(conv, t, at) for t, at in zip(tensors, given)]
            return [self.held(conv, result, at) for result, at in zip(step(*split), taken)]

        return split_step

    def all_dimensions(self, conv: Conv, name: str) -> list[Any]:
        """Those of an operation's arguments, and those of its results."""
        operation = OPERATIONS[name].on(conv)
        results = [role for role in operation.results if is_wanted(role, conv)]
        return [
            [self.split_dimensions(conv, r) for r in roles]
            for roles in (operation.arguments, results)
        ]

    def other_copies(self, conv: Conv, results: Sequence[Any]) -> list[list[Array]]:
        first = [self.array(conv, result) for result in results]
        found = []
        for number in range(1, device_count(conv)):
            copy = [np.array(array) for array in first]
            for array, result in zip(copy, results):
                for shard in result.addressable_shards:
                    if shard.replica_id == number:
                        array[shard.index] = self.array(conv, shard.data)
            if any(one.tobytes() != other.tobytes() for one, other in zip(first, copy)):
                found.append(copy)
        return found
