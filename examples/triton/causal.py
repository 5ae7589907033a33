"""A causal depthwise convolution in Triton, called as `causal_conv1d_fn` is."""

import torch
import triton
import triton.language as tl


@triton.jit
def _rows(x, w, y, channels, length, WIDTH: tl.constexpr, STEP: tl.constexpr, TILE: tl.constexpr):
    """Looks back if STEP is -1, which is the forward pass, and ahead if it is 1."""
    row = tl.program_id(0).to(tl.int64)
    at = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros([TILE], tl.float32)
    for distance in tl.static_range(WIDTH):
        weight = tl.load(w + row % channels * WIDTH + WIDTH - 1 - distance).to(tl.float32)
        source = at + STEP * distance
        inside = (source >= 0) & (source < length)
        total += weight * tl.load(x + row * length + source, inside, 0).to(tl.float32)
    tl.store(y + row * length + at, total, at < length)


def _launch(x, w, step):
    x, w = x.contiguous(), w.contiguous()
    batch, channels, length = x.shape
    y = torch.empty_like(x, dtype=torch.float32)
    grid = batch * channels, triton.cdiv(length, 128)
    _rows[grid](x, w, y, channels, length, w.shape[1], step, 128)
    return y.to(x.dtype)


class _Causal(torch.autograd.Function):
    @staticmethod
    def forward(context, x, w):
        context.save_for_backward(x, w)
        return _launch(x, w, -1)

    @staticmethod
    def backward(context, dy):
        x, w = context.saved_tensors
        windows = torch.nn.functional.pad(x, (w.shape[1] - 1, 0)).unfold(2, w.shape[1], 1)
        dw = torch.einsum("nct,nctk->ck", dy.float(), windows.float())
        return _launch(dy, w, 1), dw.to(w.dtype)


def causal_conv1d(x, weight):
    return _Causal.apply(x, weight)
