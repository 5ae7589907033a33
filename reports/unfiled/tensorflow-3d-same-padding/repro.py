# output on conv 1, 1→1, 6×1×1, kernel 1×1×1, stride 3×1×1, same, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '0'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
x = np.array([2, 3, -3, -2, -1, -1], "float32").reshape([1, 6, 1, 1, 1])  # NDHWC
w = np.array([1], "float32").reshape([1, 1, 1, 1, 1])  # DHWIO
expected = np.array([2, -2], "float64").reshape([1, 2, 1, 1, 1])  # NDHWC

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def convolve(x, w, b):
    return tf.nn.conv3d(x, w, strides=[1, 3, 1, 1, 1], padding='SAME', data_format='NDHWC', dilations=[1, 1, 1, 1, 1])
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in execute(forward_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float32.as_numpy_dtype))
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
