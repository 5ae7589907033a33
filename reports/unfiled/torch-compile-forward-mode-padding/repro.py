# forward_mode on conv 1, 1→1, 2×2, kernel 1×1, padding 1×1, reflect, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'})
import numpy as np
import torch, torch.nn.functional as F
torch.set_num_threads(2)

dtype = 'float32'
x = np.array([-3, 2, -3, -3], "float32").reshape([1, 1, 2, 2])  # NCHW
w = np.array([2.1316282072803006e-14], "float32").reshape([1, 1, 1, 1])  # OIHW
vx = np.array([-1, 3, 2, 1], "float32").reshape([1, 1, 2, 2])  # NCHW
vw = np.array([2.1316282072803006e-14], "float32").reshape([1, 1, 1, 1])  # OIHW
expected = np.array([-4.263256414560601e-14, -2.1316282072803006e-14, -4.263256414560601e-14, -2.1316282072803006e-14, 1.0658141036401503e-13, -8.526512829121202e-14, 1.0658141036401503e-13, -8.526512829121202e-14, -4.263256414560601e-14, -2.1316282072803006e-14, -4.263256414560601e-14, -2.1316282072803006e-14, 1.0658141036401503e-13, -8.526512829121202e-14, 1.0658141036401503e-13, -8.526512829121202e-14], "float64").reshape([1, 1, 4, 4])  # NCHW

def array(tensor):
    return np.asarray(tensor.detach().cpu().numpy())
def with_weights(module):
    del module.weight, module.bias

    def through_module(x, w, b):
        module.weight, module.bias = (w, b)
        return module(x)
    return through_module
def eager():
    return with_weights(torch.nn.Conv2d(1, 1, (1, 1), padding=(1, 1), padding_mode='reflect', stride=(1, 1), dilation=(1, 1), groups=1))
def proven(function):

    def witnessed(*tensors):
        return (function(*tensors), torch.compiler.is_compiling())
    optimised = torch.compile(witnessed, fullgraph=True, dynamic=False)

    def checked(*tensors):
        result, was_compiled = optimised(*tensors)
        return result
    return checked
def forward_mode_step(x, w, b, *tangents):
    call = eager()
    moved = [place for place, tangent in enumerate(tangents) if tangent is not None]

    def tangent(operands, directions):

        def function(*primals):
            given = list(operands)
            for place, primal in zip(moved, primals):
                given[place] = primal
            return call(*given)
        return torch.func.jvp(function, tuple((operands[n] for n in moved)), directions)[1]
    return [proven(tangent)((x, w, b), tuple((tangents[place] for place in moved)))]
def compute():
    return [array(result) for result in forward_mode_step(*tensors)]
def convert(array):
    return torch.tensor(array, dtype=torch.float32, device='cpu')
tensors = [convert(x), convert(w), None, convert(vx), convert(vw), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 1.7763568394002505e-15)):
    print('forward_mode', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 1.7763568394002505e-15))[:5].tolist())
    sys.exit(1)
print("right")
