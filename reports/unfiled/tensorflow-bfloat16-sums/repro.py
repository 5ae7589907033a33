# grad_bias on conv 1, 1→2, 40×40, kernel 1×1, valid, bias, bfloat16
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '0'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
x = np.full((1, 40, 40, 1), 1, "float32")  # NHWC
w = np.array([1, 1], "float32").reshape([1, 1, 1, 2])  # HWIO
b = np.array([1, 1], "float32").reshape([2])  # O
dy = np.full((1, 40, 40, 2), 1, "float32")  # NHWC
expected = np.array([1600, 1600], "float64").reshape([2])  # O

def array(tensor):
    return np.asarray(tensor, np.float32)
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        outputs = function(*primals)
    return tape.gradient(list(outputs), primals, list(cotangents), unconnected_gradients='zero')
def convolve(x, w, b):
    y = tf.nn.conv2d(x, w, strides=[1, 1, 1, 1], padding='VALID', data_format='NHWC', dilations=[1, 1, 1, 1])
    return tf.nn.bias_add(y, b, data_format='NHWC')
def partial(x, w, b):
    operands = {'input': x, 'kernel': w, 'bias': b}

    def function(*chosen):
        return [convolve(*{**operands, **dict(zip(('input', 'kernel', 'bias'), chosen))}.values())]
    return (function, [operands[role] for role in ('input', 'kernel', 'bias')])
def gradients(x, w, b, dy):
    return vjp(*partial(x, w, b), [dy])
def backward_step(x, w, b, dy):
    return gradients(x, w, b, dy)
def compute():
    return [array(result) for result in execute(backward_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.bfloat16.as_numpy_dtype))
tensors = [convert(x), convert(w), convert(b), convert(dy)]

results = compute()
got = results[2]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 100.152587890625)):
    print('grad_bias', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 100.152587890625))[:5].tolist())
    sys.exit(1)
print("right")
