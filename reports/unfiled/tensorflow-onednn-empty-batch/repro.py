# shape on conv 0, 1→1, 2×2, kernel 2×2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '1'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
x = np.array([], "float32").reshape([0, 2, 2, 1])  # NHWC
w = np.array([-8192, 8192, 12288, -12288], "float32").reshape([2, 2, 1, 1])  # HWIO

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def convolve(x, w, b):
    return tf.nn.conv2d(x, w, strides=[1, 1, 1, 1], padding='VALID', data_format='NHWC', dilations=[1, 1, 1, 1])
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in execute(forward_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float32.as_numpy_dtype))
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != (0, 1, 1, 1):
    print("the output has the shape", got.shape, "instead of", (0, 1, 1, 1))
    sys.exit(1)
print("right")
