# output on conv 1, 1→1, 1×16777300, kernel 1×3, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '0'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
def signs(count, seed, far):
    vector = np.empty(count, np.int8)
    for start in range(0, count, 65536):
        z = np.arange(start, min(start + 65536, count), dtype=np.uint32) + np.uint32(seed)
        for _ in range(3):
            z = (z ^ z >> 15) * np.uint32(2654435761)
        vector[start:start + 65536] = np.where(z >> 31, -1, 1)
    for power in range((count - 1).bit_length()):
        vector[2 ** power] = vector[0] * (far if power >= 7 else -1)
    return vector
def outer(*vectors):
    product = np.ones((), dtype)
    for vector in vectors:
        product = np.multiply.outer(product, vector.astype(dtype))
    return product
x = outer(signs(1, 1417207378, -1), signs(1, 1896616368, -1), signs(16777300, 1227511972, -1), np.kron(signs(1, 78819283, -1), signs(1, 604225588, -1)))  # NHWC
w = outer(signs(1, 1827971173, -1), signs(3, 1861671876, -1), signs(1, 405313889, -1), np.kron(signs(1, 940078004, -1), signs(1, 709303686, -1)))  # HWIO
exact = {(0, 0, 16777296, 0): -1.0, (0, 0, 16777297, 0): 3.0}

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
if got.shape != (1, 1, 16777298, 1) or not all(abs(got[at] - exact[at]) <= 0.25 for at in exact):
    print('output', got.shape, got.shape == (1, 1, 16777298, 1) and {at: float(got[at]) for at in exact}, "\nexpected", exact)
    sys.exit(1)
print("right")
