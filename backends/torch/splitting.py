"""Split convolutions in PyTorch: DTensors, in a process that is one of several ranks."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any

import torch

from conformance import Conv
from conformance.model.adapter import CannotCheck, Fault, NotChecked
from conformance.model.splits import device_count
from conformance.worker.service import arena_of

from ..base.framework import FrameworkAdapter

# How DTensor says that it does not compute a case.
REFUSALS = (
    r"RuntimeError: (Dilation must be 1 for tensor parallel convolution)",
    r"RuntimeError: (Stride must be 1 when there is padding for tensor parallel convolution)",
    r"RuntimeError: (kernel_size\[-1\] // 2 should be less than or equal to input_size\[-1\])",
    r"RuntimeError: (It requires that input_size\[-1\] is divisible by stride\[-1\])",
    r"NotImplementedError: (Operator \S+ does not have a sharding strategy registered)",
)
# The rank and the meeting file of this process's group, and its mesh.
_joined: list[Any] = [None, None]


class Splitting(FrameworkAdapter):
    device: Any

    def join(self, conv: Conv) -> None:
        """The default group has just the case's devices, as in a program that was started so."""
        import torch.distributed as dist
        from torch.distributed.device_mesh import init_device_mesh

        if not (told := arena_of(self).rank):
            raise CannotCheck("a split case needs ranks; give the backend `extends: torch-split`")
        if _joined[0] == list(told):
            return
        rank, file, count = told[0], told[1], device_count(conv)
        if self.device.type == "cuda":
            if count > torch.cuda.device_count():
                raise CannotCheck(
                    f"a case needs {count} GPUs; for ranks on the CPU, leave out device"
                )
            self.device = torch.device("cuda", rank)
            torch.cuda.set_device(self.device)
        if dist.is_initialized():
            from torch.distributed.tensor.debug import _clear_sharding_prop_cache

            # Its entries would lead to the groups that are gone.
            _clear_sharding_prop_cache()
            dist.destroy_process_group()
        # The ranks lie on one machine, so none listens on a network.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        store, library = (
            dist.FileStore(file, count),
            "nccl" if self.device.type == "cuda" else "gloo",
        )
        dist.init_process_group(library, store=store, rank=rank, world_size=count)
        _joined[:] = (
            list(told),
            init_device_mesh(self.device.type, conv.devices, mesh_dim_names=conv.split),
        )

    def mesh(self) -> Any:
        return _joined[1]

    def placed(self, conv: Conv, tensor: Any, dimensions: Sequence[int | None]) -> Any:
        from torch.distributed.tensor import Replicate, Shard, distribute_tensor

        placements = [Replicate() if at is None else Shard(at) for at in dimensions]
        return distribute_tensor(tensor, self.mesh(), placements, src_data_rank=None)

    def gathered(self, conv: Conv, tensor: Any) -> Any:
        """The whole tensor, with this rank's own copy of whatever is said to be replicated."""
        if not hasattr(tensor, "full_tensor"):
            raise NotChecked("it got DTensors, and must return one: use DTensor.from_local")
        dimensions = [getattr(placement, "dim", None) for placement in tensor.placements]
        due = self.placed(conv, torch.empty(tensor.shape, device=tensor.device), dimensions)
        # To gather parts of the wrong size would end the process.
        misfits = torch.tensor(float(due.to_local().shape != tensor.to_local().shape))
        torch.distributed.all_reduce(misfits := misfits.to(tensor.device))
        if misfits:
            raise Fault("shape", "a rank's part does not have the size that its placement says")
        return tensor.full_tensor()

    def script_lines(self, conv: Conv) -> list[str]:
        """A script starts a copy of itself for each rank, and each judges its own results."""
        count = device_count(conv)
        return [
            "import atexit, subprocess, tempfile, torch.distributed as dist",
            'if "RANK" not in os.environ:',
            "    with tempfile.TemporaryDirectory() as folder:",
            '        shared = {**os.environ, "STORE": os.path.join(folder, "store")}',
            '        shared["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"',
            f'        envs = [{{**shared, "RANK": str(rank)}} for rank in range({count})]',
            "        ranks = [subprocess.Popen([sys.executable, *sys.argv], env=e) for e in envs]",
            "        sys.exit(any([rank.wait() for rank in ranks]))",
            f'store, rank = dist.FileStore(os.environ["STORE"], {count}), int(os.environ["RANK"])',
            f"dist.init_process_group(store=store, rank=rank, world_size={count})",
            "atexit.register(dist.destroy_process_group)",
            f"MESH = dist.init_device_mesh({self.device.type!r}, {conv.devices})",
        ]
