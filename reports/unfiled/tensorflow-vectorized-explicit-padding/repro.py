# per_sample on conv 2, 1→1, 2×2, kernel 2×2, padding 1×1, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '0'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
xs = np.array([-0.0003662109375, 0.0001220703125, -0.0001220703125, -0.0003662109375, 0.000244140625, -0.0001220703125, -0.0003662109375, 0.0001220703125], "float32").reshape([2, 1, 2, 2, 1])  # SNHWC
w = np.array([-274877906944, -824633720832, 549755813888, 274877906944], "float32").reshape([2, 2, 1, 1])  # HWIO
dys = np.array([-2.6469779601696886e-23, -1.3234889800848443e-23, -1.3234889800848443e-23, 3.970466940254533e-23, -1.3234889800848443e-23, -1.3234889800848443e-23, -2.6469779601696886e-23, 2.6469779601696886e-23, -1.3234889800848443e-23, -3.970466940254533e-23, -2.6469779601696886e-23, 3.970466940254533e-23, -2.6469779601696886e-23, 1.3234889800848443e-23, 1.3234889800848443e-23, -1.3234889800848443e-23, -1.3234889800848443e-23, -2.6469779601696886e-23], "float32").reshape([2, 1, 3, 3, 1])  # SNHWC
expected = np.array([-100663296, -167772160, 67108864, 268435456, -167772160, -234881024, 100663296, 335544320, 100663296, 67108864, 100663296, -67108864, -301989888, -134217728, 100663296, 301989888, 0, -33554432], "float64").reshape([2, 1, 3, 3, 1])  # SNHWC

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def vmap(function, stacks):
    return tf.vectorized_map(lambda members: function(*members), stacks, warn=False)
def convolve(x, w, b):
    return tf.nn.conv2d(x, w, strides=[1, 1, 1, 1], padding=[[0, 0], [1, 1], [1, 1], [0, 0]], data_format='NHWC', dilations=[1, 1, 1, 1])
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
def per_sample_step(xs, w, b, dys):
    return vmap(lambda x, dy: mappable(x, w, b, dy), [xs, dys])
def compute():
    return [array(result) for result in execute(per_sample_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float32.as_numpy_dtype))
tensors = [convert(xs), convert(w), None, convert(dys)]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 8388608.0)):
    print('per_sample: output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 8388608.0))[:5].tolist())
    sys.exit(1)
print("right")
