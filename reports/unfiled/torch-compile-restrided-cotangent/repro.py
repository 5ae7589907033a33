# second_order on conv 1, 2→3, 5, kernel 2, valid, sliced cotangent, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'})
import numpy as np
import torch, torch.nn.functional as F
torch.set_num_threads(2)

dtype = 'float32'
x = np.array([-3.1763735522036263e-22, -3.1763735522036263e-22, 1.0587911840678754e-22, -1.0587911840678754e-22, 3.1763735522036263e-22, 1.0587911840678754e-22, 1.0587911840678754e-22, -2.117582368135751e-22, 2.117582368135751e-22, 1.0587911840678754e-22], "float32").reshape([1, 2, 5])  # NCW
w = np.array([1, -1, -1, 2, 2, 3, -1, -3, 1, 1, -2, -3], "float32").reshape([3, 2, 2])  # OIW
dy = np.array([-128, 192, 64, -128, 192, 192, 192, -128, 128, -192, 192, 192], "float32").reshape([1, 3, 4])  # NCW
vx = np.array([2.117582368135751e-22, -2.117582368135751e-22, 1.0587911840678754e-22, 2.117582368135751e-22, -1.0587911840678754e-22, 1.0587911840678754e-22, -2.117582368135751e-22, 2.117582368135751e-22, 1.0587911840678754e-22, 1.0587911840678754e-22], "float32").reshape([1, 2, 5])  # NCW
vw = np.array([-2, 2, -3, 2, 1, -2, 2, 3, -1, 2, -1, 2], "float32").reshape([3, 2, 2])  # OIW
expected = np.array([320, -384, -512, 64, 384, 640, 576, 576, 1024, -256], "float64").reshape([1, 2, 5])  # NCW

def array(tensor):
    return np.asarray(tensor.detach().cpu().numpy())
def vjp(function, primals, cotangents):
    nested = any((tensor.requires_grad for tensor in [*primals, *cotangents]))
    primals = [p if p.requires_grad else p.detach().requires_grad_() for p in primals]
    found = torch.autograd.grad(function(*primals), primals, cotangents, create_graph=nested, allow_unused=True)
    return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, found)]
def proven(function):

    def witnessed(*tensors):
        return (function(*tensors), torch.compiler.is_compiling())
    optimised = torch.compile(witnessed, fullgraph=True, dynamic=False)

    def checked(*tensors):
        result, was_compiled = optimised(*tensors)
        return result
    return checked
def eager():
    return lambda x, w, b: F.conv1d(x, w, b, padding='valid', stride=(1,), dilation=(1,), groups=1)
def compiled_call():
    return proven(eager())
def convolve(x, w, b):
    return compiled_call()(x, w, b)
def partial(x, w, b):
    operands = {'input': x, 'kernel': w, 'bias': b}

    def function(*chosen):
        return [convolve(*{**operands, **dict(zip(('input', 'kernel'), chosen))}.values())]
    return (function, [operands[role] for role in ('input', 'kernel')])
def gradients(x, w, b, dy):
    return vjp(*partial(x, w, b), [dy])
def differentiable(gradients):
    return gradients
def second_order_step(x, w, b, dy, *tangents):

    def first(x, w, dy):
        return differentiable(gradients(x, w, b, dy))
    return vjp(first, [x, w, dy], [v for v in tangents if v is not None])
def compute():
    return [array(result) for result in second_order_step(*tensors)]
def convert(array):
    return torch.tensor(array, dtype=torch.float32, device='cpu')
def stored(array, strides, offset, size):
    room = np.full(size + 64, np.nan, array.dtype)
    storage = room[-room.ctypes.data % 64 // array.itemsize:][:size]
    steps = [stride * array.itemsize for stride in strides]
    np.lib.stride_tricks.as_strided(storage[offset:], array.shape, steps)[...] = array
    return storage
tensors = [convert(x), convert(w), None, torch.as_strided(convert(stored(dy, [24, 8, 2], 0, 24)), (1, 3, 4), (24, 8, 2), 0), convert(vx), convert(vw), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 16.0)):
    print('second_order: by input', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 16.0))[:5].tolist())
    sys.exit(1)
print("right")
