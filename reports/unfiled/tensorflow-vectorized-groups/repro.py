# ensemble on conv 1, 4→2, 1×1, kernel 1×1, groups 2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '1'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
x = np.array([-3, 2, 1, 1], "float32").reshape([1, 1, 1, 4])  # NHWC
ws = np.array([2, -2, -2, 2, 3, -3, -3, 3, 1, -1, -1, 2], "float32").reshape([3, 1, 1, 2, 2])  # SHWIO
dys = np.array([-3, -1, 3, -2, 1, 1], "float32").reshape([3, 1, 1, 1, 2])  # SNHWC
expected = np.array([9, -1, -6, -1, -9, -2, 6, -2, -3, 1, 2, 1], "float64").reshape([3, 1, 1, 2, 2])  # SHWIO

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def vmap(function, stacks):
    return tf.vectorized_map(lambda members: function(*members), stacks, warn=False)
def convolve(x, w, b):
    return tf.nn.conv2d(x, w, strides=[1, 1, 1, 1], padding='VALID', data_format='NHWC', dilations=[1, 1, 1, 1])
def vjp(function, primals, cotangents):
    with tf.GradientTape() as tape:
        tape.watch(primals)
        outputs = function(*primals)
    return tape.gradient(list(outputs), primals, list(cotangents), unconnected_gradients='zero')
def partial(x, w, b):
    operands = {'input': x, 'kernel': w, 'bias': b}

    def function(*chosen):
        return [convolve(*{**operands, **dict(zip(('input', 'kernel'), chosen))}.values())]
    return (function, [operands[role] for role in ('input', 'kernel')])
def gradients(x, w, b, dy):
    return vjp(*partial(x, w, b), [dy])
def mappable(x, w, b, dy):
    return [convolve(x, w, b), *gradients(x, w, b, dy)]
def ensemble_step(x, ws, bs, dys):
    if bs is None:
        return vmap(lambda w, dy: mappable(x, w, None, dy), [ws, dys])
    return vmap(lambda w, b, dy: mappable(x, w, b, dy), [ws, bs, dys])
def compute():
    return [array(result) for result in execute(ensemble_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float32.as_numpy_dtype))
tensors = [convert(x), convert(ws), None, convert(dys)]

results = compute()
got = results[2]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('ensemble: dw', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
