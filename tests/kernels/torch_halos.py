"""Halo exchanges between ranks, for a kernel of 3 with a padding of 1: one right, and faults."""

import os
import signal

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.distributed.tensor import DTensor, Partial, Replicate


def shifted(piece, step, wrap):
    """The piece of the rank that lies `step` before this one."""
    pieces = [torch.empty_like(piece.contiguous()) for _ in range(dist.get_world_size())]
    dist.all_gather(pieces, piece.contiguous())
    source = dist.get_rank() - step
    return pieces[source % len(pieces)] * (wrap or 0 <= source < len(pieces))


class Shift(torch.autograd.Function):
    @staticmethod
    def forward(ctx, piece, step, wrap):
        ctx.back = -step, wrap
        return shifted(piece, step, wrap)

    @staticmethod
    def backward(ctx, gradient):
        return Shift.apply(gradient, *ctx.back), None, None


def kernel_with(fault=""):
    def conv(x, w, b=None, padding=1):
        if fault == "dies" and dist.get_rank() == 1 and x.shape[0] == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        own, wrap = x.to_local(), fault == "wraps"
        before, after = Shift.apply(own[..., -1:], 1, wrap), Shift.apply(own[..., :1], -1, wrap)
        whole = torch.cat([before.detach() if fault == "drops" else before, own, after], 2)
        summed = [Replicate() if fault == "unsummed" else Partial()]
        weights = [t if t is None else t.to_local(grad_placements=summed) for t in (w, b)]
        return DTensor.from_local(F.conv1d(whole, *weights), x.device_mesh, x.placements)

    return conv


def bias_per_part(x, w, b, padding):
    y = F.conv1d(x.to_local(), w.to_local(), b.to_local(), padding=padding)
    return DTensor.from_local(y, x.device_mesh, [Partial()])


def wrong_on_one_rank(x, w, b, padding):
    y = F.conv1d(*(t.full_tensor() for t in (x, w, b)), padding=padding)
    return DTensor.from_local(y + (dist.get_rank() == 1), x.device_mesh, [Replicate()])
