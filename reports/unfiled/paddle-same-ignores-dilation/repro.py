# output on conv 1, 1→1, 3, kernel 2, dilation 2, same, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import paddle, paddle.nn.functional as F
paddle.set_device('cpu')

dtype = 'float32'
x = np.array([3, -1, -1], "float32").reshape([1, 1, 3])  # NCW
w = np.array([2, 1], "float32").reshape([1, 1, 2])  # OIW
expected = np.array([-1, 5, -2], "float64").reshape([1, 1, 3])  # NCW

def array(tensor):
    return np.asarray(tensor.numpy())
def convolve(x, w, b):
    return F.conv1d(x, w, b, stride=[1], padding='SAME', dilation=[2], groups=1, data_format='NCL')
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in forward_step(*tensors)]
def convert(array):
    return paddle.to_tensor(array).astype('float32')
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
