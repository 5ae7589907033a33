# shape on conv 1, 1→1, 1×3×3, kernel 1×2×2, dilation 1×1×2, valid, bias, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'TF_ENABLE_ONEDNN_OPTS': '1'})
import numpy as np
import tensorflow as tf

dtype = 'float32'
x = np.array([1, -3, -3, -1, -2, 1, 2, 2, -2], "float32").reshape([1, 1, 3, 3, 1])  # NDHWC
w = np.array([-2.4178516392292583e+24, -2.4178516392292583e+24, 4.835703278458517e+24, 7.253554917687775e+24], "float32").reshape([1, 2, 2, 1, 1])  # DHWIO
b = np.array([2.4178516392292583e+24], "float32").reshape([1])  # O

def array(tensor):
    return np.asarray(tensor)
def execute(function, tensors):
    with tf.device('cpu'):
        return function(*tensors)
def convolve(x, w, b):
    y = tf.nn.conv3d(x, w, strides=[1, 1, 1, 1, 1], padding='VALID', data_format='NDHWC', dilations=[1, 1, 1, 2, 1])
    return tf.nn.bias_add(y, b, data_format='NHWC')
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in execute(forward_step, tensors)]
def convert(array):
    return tf.constant(array.astype(tf.float32.as_numpy_dtype))
def static_shape(x, w, b):
    traced = tf.function(lambda *operands: convolve(*operands), autograph=False)
    shape = traced.get_concrete_function(x, w, b).output_shapes
    return None if shape.rank is None else shape.as_list()
def static():
    return tuple(static_shape(*tensors[:3]))
tensors = [convert(x), convert(w), convert(b)]

results = compute()
got = results[0]
if static() != got.shape:
    print("static inference says", static(), "but the output has the shape", got.shape)
    sys.exit(1)
print("right")
