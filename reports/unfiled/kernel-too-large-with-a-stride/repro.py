# shape on conv 1, 1→1, 1, kernel 2, stride 2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import mlx.core as mx
mx.set_default_device(getattr(mx, 'cpu'))

dtype = 'float32'
x = np.array([1], "float32").reshape([1, 1, 1])  # NWC
w = np.array([201326592, 67108864], "float32").reshape([1, 2, 1])  # OWI

def refused(error):  # refusing this request is right, but these mean that the script is broken
    if isinstance(error, (NameError, AttributeError, ImportError, SyntaxError, MemoryError)):
        raise error
    print("refused:", error)
    sys.exit(0)

try:
    def array(tensor):
        mx.eval(tensor)
        return np.array(tensor)
    def convolve(x, w, b):
        return mx.conv1d(x, w, padding=0, stride=2, dilation=1, groups=1)
    def forward_step(x, w, b):
        return [convolve(x, w, b)]
    def compute():
        return [array(result) for result in forward_step(*tensors)]
    def convert(array):
        return mx.array(array, dtype=mx.float32)
    tensors = [convert(x), convert(w), None]
except Exception as error:
    refused(error)

try:
    results = compute()
except Exception as error:
    refused(error)
got = results[0]
if got.size:
    print('there is no output position, yet the output has the shape', got.shape)
    sys.exit(1)
print("right")
