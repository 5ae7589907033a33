# second_order on conv 1, 1→1, 1×1, kernel 1×1, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import paddle, paddle.nn.functional as F
paddle.set_device('cpu')

dtype = 'float32'
x = np.array([-2], "float32").reshape([1, 1, 1, 1])  # NCHW
w = np.array([2], "float32").reshape([1, 1, 1, 1])  # OIHW
dy = np.array([-3], "float32").reshape([1, 1, 1, 1])  # NCHW
vw = np.array([-1], "float32").reshape([1, 1, 1, 1])  # OIHW
expected = np.array([2], "float64").reshape([1, 1, 1, 1])  # NCHW

def array(tensor):
    return np.asarray(tensor.numpy())
def vjp(function, primals, cotangents):
    nested = not all((tensor.stop_gradient for tensor in [*primals, *cotangents]))
    for primal in primals:
        primal.stop_gradient = False
    outputs = list(function(*primals))
    found = paddle.grad(outputs, list(primals), list(cotangents), create_graph=nested, allow_unused=True)
    return [paddle.zeros_like(p) if g is None else g for p, g in zip(primals, found)]
def convolve(x, w, b):
    return F.conv2d(x, w, b, stride=[1, 1], padding='VALID', dilation=[1, 1], groups=1, data_format='NCHW')
def partial(x, w, b):
    operands = {'input': x, 'kernel': w, 'bias': b}

    def function(*chosen):
        return [convolve(*{**operands, **dict(zip(('kernel',), chosen))}.values())]
    return (function, [operands[role] for role in ('kernel',)])
def gradients(x, w, b, dy):
    return vjp(*partial(x, w, b), [dy])
def differentiable(gradients):
    return gradients
def second_order_step(x, w, b, dy, *tangents):

    def first(x, w, dy):
        return differentiable(gradients(x, w, b, dy))
    return vjp(first, [x, w, dy], [v for v in tangents if v is not None])
def compute():
    return [array(result) for result in second_order_step(*tensors)]
def convert(array):
    return paddle.to_tensor(array).astype('float32')
tensors = [convert(x), convert(w), None, convert(dy), None, convert(vw), None]

results = compute()
got = results[2]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('second_order: by cotangent', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
