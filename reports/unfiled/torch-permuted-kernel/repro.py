# grad_kernel on conv 1, 3→1, 1×2, kernel 1×2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys, subprocess, faulthandler
os.environ.update({'OMP_NUM_THREADS': '2', 'KERAS_BACKEND': 'torch', 'KERAS_TORCH_DEVICE': 'cpu', 'KERAS_X64_MODE': 'explicit_x64', 'OMP_WAIT_POLICY': 'passive'})
if sys.argv[1:] != ["child"]:  # the fault may kill the process
    status = subprocess.run([sys.executable, __file__, "child"]).returncode
    sys.exit(f"FAULT: exit status {status}" if status else 0)
faulthandler.dump_traceback_later(90, exit=True)  # a hang counts as the fault
import numpy as np
import keras
import torch, torch.nn.functional as F
torch.set_num_threads(2)

dtype = 'float32'
x = np.array([-64, 128, 128, -64, 128, -192], "float32").reshape([1, 1, 2, 3])  # NHWC
w = np.array([-1.8014398509481984e+16, -1.8014398509481984e+16, 3.602879701896397e+16, -3.602879701896397e+16, -1.8014398509481984e+16, -1.8014398509481984e+16], "float32").reshape([1, 2, 3, 1])  # HWIO
dy = np.array([12582912], "float32").reshape([1, 1, 1, 1])  # NHWC
expected = np.array([-805306368, 1610612736, 1610612736, -805306368, 1610612736, -2415919104], "float64").reshape([1, 2, 3, 1])  # HWIO

def array(tensor):
    return np.asarray(tensor.detach().cpu().numpy())
def vjp(function, primals, cotangents):
    nested = any((tensor.requires_grad for tensor in [*primals, *cotangents]))
    primals = [p if p.requires_grad else p.detach().requires_grad_() for p in primals]
    found = torch.autograd.grad(function(*primals), primals, cotangents, create_graph=nested, allow_unused=True)
    return [torch.zeros_like(p) if g is None else g for p, g in zip(primals, found)]
layer = keras.layers.Conv2D(1, groups=1, kernel_size=(1, 2), strides=(1, 1), padding='valid', dilation_rate=(1, 1), data_format='channels_last', dtype='float32', use_bias=False)
layer.build((1, 1, 2, 3))
def convolve(x, w, b):
    return layer.stateless_call([w], [], x)[0]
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

for _ in range(200):  # the fault does not show every time
    faulthandler.dump_traceback_later(90, exit=True)
    results = compute()
    got = results[1]
    if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 67108864.0)):
        print('grad_kernel', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 67108864.0))[:5].tolist())
        sys.exit(1)
print("right")
