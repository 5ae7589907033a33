# grad_input on conv 1, 1→1, 2×3, kernel 1×2, stride 1×2, dilation 1×2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import ml_dtypes, tvm
from tvm import relax

dtype = 'float32'
x = np.array([3, 2, -2, 3, 3, 3], "float32").reshape([1, 1, 2, 3])  # NCHW
w = np.array([2, 3], "float32").reshape([1, 1, 1, 2])  # OIHW
dy = np.array([-2, -3], "float32").reshape([1, 1, 2, 1])  # NCHW
expected = np.array([-4, 0, -6, -6, 0, -9], "float64").reshape([1, 1, 2, 3])  # NCHW

def array(tensor):
    return np.asarray(tensor.numpy())
def convolve(x, w, b):
    return relax.op.nn.conv2d(x, w, strides=(1, 2), padding=(0, 0, 0, 0), dilation=(1, 2), groups=1, data_layout='NCHW', kernel_layout='OIHW')
def module(tensors):
    variables = [None if t is None else relax.Var(name, relax.TensorType(tuple(t.shape), 'float32')) for name, t in zip(['x', 'w', 'b', 'dy'], tensors)]
    builder = relax.BlockBuilder()
    with builder.function('main', [v for v in variables if v is not None]):
        with builder.dataflow():
            result = builder.emit(convolve(*variables[:3]))
            for dy in variables[3:]:
                result = relax.op.sum(relax.op.multiply(result, dy))
            output = builder.emit_output(result)
        builder.emit_func_output(output)
    return builder.get()
def loaded(program, entry):
    machine = relax.VirtualMachine(tvm.compile(program, target='llvm'), tvm.cpu())
    return lambda *tensors: machine[entry](*(t for t in tensors if t is not None))
def backward_program(*tensors):
    plain = module(tensors)
    operands = dict(zip(['input', 'kernel', 'bias'], plain['main'].params))
    both = relax.transform.Gradient('main', [operands[role] for role in ('input', 'kernel')])(plain)
    return loaded(tvm.IRModule({'main_adjoint': both['main_adjoint']}), 'main_adjoint')
def backward_step(*tensors):
    return list(backward_program(*tensors)(*tensors)[1])
def compute():
    return [array(result) for result in backward_step(*tensors)]
def convert(array):
    return tvm.runtime.tensor(array.astype('float32'))
tensors = [convert(x), convert(w), None, convert(dy)]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('grad_input', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
