# grad_kernel on conv 1, 262144→262144, 5, kernel 3, groups 262144, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import jax, jax.numpy as jnp
from jax import lax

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
x = outer(signs(1, 1453606673, -1), np.kron(signs(262144, 1359889367, -1), signs(1, 2095098742, -1)), signs(5, 1840628151, -1))  # NCW
w = outer(np.kron(signs(262144, 2084144005, -1), signs(1, 1826005070, -1)), signs(1, 765541757, -1), signs(3, 494943566, -1))  # OIW
dy = outer(signs(1, 529461173, -1), np.kron(signs(262144, 1777755841, -1), signs(1, 2145384707, -1)), signs(3, 1814982772, -1))  # NCW
exact = {(0, 0, 0): -3.0, (0, 0, 1): -1.0, (0, 0, 2): -1.0}

def array(tensor):
    return np.asarray(tensor)
def compiled(function):
    return jax.jit(function)
def vjp(function, primals, cotangents):
    return jax.vjp(lambda *given: list(function(*given)), *primals)[1](list(cotangents))
def convolve(x, w, b):
    return lax.conv_general_dilated(x, w, window_strides=(1,), padding='VALID', rhs_dilation=(1,), dimension_numbers=('NCW', 'OIW', 'NCW'), feature_group_count=262144)
def partial(x, w, b):
    operands = {'input': x, 'kernel': w, 'bias': b}

    def function(*chosen):
        return [convolve(*{**operands, **dict(zip(('kernel',), chosen))}.values())]
    return (function, [operands[role] for role in ('kernel',)])
def gradients(x, w, b, dy):
    return vjp(*partial(x, w, b), [dy])
def backward_step(x, w, b, dy):
    return gradients(x, w, b, dy)
def compute():
    return [array(result) for result in compiled(backward_step)(*tensors)]
def convert(array):
    typed = array.astype(jnp.float32, copy=False)
    return jax.device_put(typed, jax.devices('cpu')[0])
tensors = [convert(x), convert(w), None, convert(dy)]

results = compute()
got = results[0]
if got.shape != (262144, 1, 3) or not all(abs(got[at] - exact[at]) <= 0.25 for at in exact):
    print('kernel gradient', got.shape, got.shape == (262144, 1, 3) and {at: float(got[at]) for at in exact}, "\nexpected", exact)
    sys.exit(1)
print("right")
