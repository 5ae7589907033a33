# output on conv 1, 1→1, 4, kernel 2, valid, float64
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import mlx.core as mx
mx.set_default_device(getattr(mx, 'cpu'))

dtype = 'float64'
x = np.array([1.1575620440478946, 1.263620585489817, -1.9473648953114826, 1.7023489861610703], "float64").reshape([1, 4, 1])  # NWC
w = np.array([1.9802975139406707, -1.9831883817169975], "float64").reshape([1, 2, 1])  # OWI
expected = np.array([-0.21368042598170822, 6.364336139355009, -7.232440591903008], "float64").reshape([1, 3, 1])  # NWC
bound = np.array([8.523519753498784e-15, 1.1305331806344202e-14, 1.2847395944402124e-14], "float32").reshape([1, 3, 1])  # NWC

def array(tensor):
    mx.eval(tensor)
    return np.array(tensor)
def convolve(x, w, b):
    return mx.conv1d(x, w, padding=0, stride=1, dilation=1, groups=1)
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in forward_step(*tensors)]
def convert(array):
    return mx.array(array, dtype=mx.float64)
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= bound)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= bound))[:5].tolist())
    sys.exit(1)
print("right")
