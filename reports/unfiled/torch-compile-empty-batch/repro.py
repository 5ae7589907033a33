# grad_kernel on conv 0, 3→4, 5×6, kernel 3×2, stride 2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'})
import numpy as np
import torch, torch.nn.functional as F
torch.set_num_threads(2)

dtype = 'float32'
x = np.array([], "float32").reshape([0, 3, 5, 6])  # NCHW
w = np.array([7.275957614183426e-12, 7.275957614183426e-12, -1.0913936421275139e-11, 1.0913936421275139e-11, -7.275957614183426e-12, -3.637978807091713e-12, -3.637978807091713e-12, -3.637978807091713e-12, 1.0913936421275139e-11, -3.637978807091713e-12, -7.275957614183426e-12, 1.0913936421275139e-11, -1.0913936421275139e-11, 3.637978807091713e-12, -3.637978807091713e-12, -3.637978807091713e-12, 3.637978807091713e-12, 7.275957614183426e-12, -7.275957614183426e-12, -3.637978807091713e-12, 1.0913936421275139e-11, -7.275957614183426e-12, 1.0913936421275139e-11, -7.275957614183426e-12, -1.0913936421275139e-11, 3.637978807091713e-12, 7.275957614183426e-12, 7.275957614183426e-12, 7.275957614183426e-12, -7.275957614183426e-12, 7.275957614183426e-12, -7.275957614183426e-12, -3.637978807091713e-12, -1.0913936421275139e-11, 1.0913936421275139e-11, 7.275957614183426e-12, 1.0913936421275139e-11, -1.0913936421275139e-11, -3.637978807091713e-12, 3.637978807091713e-12, 7.275957614183426e-12, 7.275957614183426e-12, 1.0913936421275139e-11, -1.0913936421275139e-11, 7.275957614183426e-12, 3.637978807091713e-12, 3.637978807091713e-12, 3.637978807091713e-12, -3.637978807091713e-12, 1.0913936421275139e-11, 3.637978807091713e-12, 1.0913936421275139e-11, -1.0913936421275139e-11, 7.275957614183426e-12, 7.275957614183426e-12, 3.637978807091713e-12, -7.275957614183426e-12, -1.0913936421275139e-11, 3.637978807091713e-12, 1.0913936421275139e-11, 3.637978807091713e-12, 7.275957614183426e-12, 3.637978807091713e-12, 1.0913936421275139e-11, -3.637978807091713e-12, 3.637978807091713e-12, -7.275957614183426e-12, 1.0913936421275139e-11, -1.0913936421275139e-11, 1.0913936421275139e-11, -3.637978807091713e-12, -1.0913936421275139e-11], "float32").reshape([4, 3, 3, 2])  # OIHW
dy = np.array([], "float32").reshape([0, 4, 2, 3])  # NCHW
expected = np.full((4, 3, 3, 2), 0, "float64")  # OIHW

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
    return lambda x, w, b: F.conv2d(x, w, b, padding='valid', stride=(2, 2), dilation=(1, 1), groups=1)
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
def backward_step(x, w, b, dy):
    return gradients(x, w, b, dy)
def compute():
    return [array(result) for result in backward_step(*tensors)]
def convert(array):
    return torch.tensor(array, dtype=torch.float32, device='cpu')
tensors = [convert(x), convert(w), None, convert(dy)]

results = compute()
got = results[1]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 4.440892098500626e-16)):
    print('grad_kernel', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 4.440892098500626e-16))[:5].tolist())
    sys.exit(1)
print("right")
