# output on conv_transpose 1, 1→1, 2100, kernel 2100, valid, float16
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '0'})
import numpy as np
import tensorflow as tf

dtype = 'float16'
data = np.load(os.path.join(os.path.dirname(__file__), "data.npz"))
x = np.full((1, 2100, 1), 1, "float16")  # NWC
w = np.full((2100, 1, 1), 1, "float16")  # WOI
expected = data["expected"].copy()  # NWC
bound = data["bound"].copy()  # NWC

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def convolve(x, w, b):
    return tf.nn.conv1d_transpose(x, w, [1, 4199, 1], strides=[1, 1, 1], padding='VALID', data_format='NWC', dilations=[1, 1, 1])
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in execute(forward_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float16.as_numpy_dtype))
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= bound)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= bound))[:5].tolist())
    sys.exit(1)
print("right")
