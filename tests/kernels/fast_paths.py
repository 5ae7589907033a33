"""A kernel with the fast paths that libraries have. Each computes the right result."""

import math

import torch
import torch.nn.functional as F

SCOPE = {"op": "conv", "rank": 2, "dtype": "float32", "padding_style": "even"}
SCOPE |= {"padding_mode": "zeros", "autocast": "none", "memory": "contiguous"}
TUNED = {(24, 40, 14, 14): "small", (48, 24, 7, 28): "wide"}
VECTOR = 8


def is_depthwise(groups, inputs, outputs):
    return groups > 1 and groups == inputs == outputs


def tiles(size, tile):
    return -(-size // tile)


def forward_path(x, w, stride, padding, dilation, groups, output):
    (batch, inputs, height, width), (outputs, _, *kernel) = x.shape, w.shape
    pointwise = kernel == [1, 1] and padding == (0, 0)
    if kernel == [7, 7] and stride == (2, 2) and padding == (3, 3) and inputs == 3:
        return "stem" if outputs % 24 else "stem of whole tiles"
    if is_depthwise(groups, inputs, outputs) and kernel == [5, 5] and output[1] % 6 == 0:
        return "depthwise 5x5"
    if height == 19 and pointwise and groups == 1:
        return "rows of 19"
    if pointwise and inputs % 48 == 0 and outputs % 20 == 0 and math.prod(output) % 12 == 0:
        return "gemm"
    if kernel == [3, 3] and (name := TUNED.get((inputs, outputs, height, width))):
        return f"tuned {name}"
    dense = kernel == [3, 3] and dilation == stride == (1, 1)
    if dense and 10 <= inputs <= 12 and tiles(output[0], 4) * tiles(output[1], 4) > 90:
        return "winograd"
    if w[0].numel() > 3000 and batch * math.prod(output) < 7 and not outputs & 3:
        return "split sum"
    if dilation[1] == 6 and kernel[1] == 2 and x.size(1) // groups == 5 and groups == 3:
        return "atrous"
    return None


def backward_path(x, w, dy, stride):
    if dy.numel() >= 150_000 and w.shape[0] == 11 and len(x) == 3:
        return "long reduction"
    if stride == (3, 3) and w.shape[2:] == (6, 6) and dy.shape[-1] % VECTOR == 5:
        return "phases"
    return None


PATHS = ["stem", "stem of whole tiles", "depthwise 5x5", "rows of 19", "gemm", "tuned small"]
PATHS += ["tuned wide", "winograd", "split sum", "atrous", "long reduction", "phases"]


def kernel_with(mark):
    """`mark` gets the name of each path that is taken and its result, and gives the result."""

    class Conv(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w, *sizes):
            ctx.save_for_backward(x, w)
            ctx.sizes, y = sizes, F.conv2d(x, w, None, *sizes)
            return mark(forward_path(x, w, *sizes, y.shape[2:]), y)

        @staticmethod
        @torch.autograd.function.once_differentiable
        def backward(ctx, dy):
            x, w = (tensor.double().contiguous() for tensor in ctx.saved_tensors)
            dx = torch.nn.grad.conv2d_input(x.shape, w, dy.double(), *ctx.sizes).float()
            dw = torch.nn.grad.conv2d_weight(x, w.shape, dy.double(), *ctx.sizes).float()
            return dx, mark(backward_path(x, w, dy, ctx.sizes[0]), dw), None, None, None, None

    def conv2d(x, w, stride=1, padding=0, dilation=1, groups=1):
        return Conv.apply(x, w, stride, padding, dilation, groups)

    return conv2d
