# output on conv 1, 300→1, 1, kernel 1, valid, bfloat16
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import ml_dtypes, tvm
from tvm import relax

dtype = 'float32'
x = np.full((1, 300, 1), 1, "float32")  # NCW
w = np.full((1, 300, 1), 1, "float32")  # OIW
expected = np.array([300], "float64").reshape([1, 1, 1])  # NCW

def array(tensor):
    return np.asarray(tensor.numpy(), np.float32)
    return np.asarray(tensor.numpy())
def loaded(program, entry):
    machine = relax.VirtualMachine(tvm.compile(program, target='llvm'), tvm.cpu())
    return lambda *tensors: machine[entry](*(t for t in tensors if t is not None))
def convolve(x, w, b):
    return relax.op.nn.conv1d(x, w, strides=(1,), padding=(0, 0), dilation=(1,), groups=1, data_layout='NCW', kernel_layout='OIW')
def module(tensors):
    variables = [None if t is None else relax.Var(name, relax.TensorType(tuple(t.shape), 'bfloat16')) for name, t in zip(['x', 'w', 'b', 'dy'], tensors)]
    builder = relax.BlockBuilder()
    with builder.function('main', [v for v in variables if v is not None]):
        with builder.dataflow():
            result = builder.emit(convolve(*variables[:3]))
            for dy in variables[3:]:
                result = relax.op.sum(relax.op.multiply(result, dy))
            output = builder.emit_output(result)
        builder.emit_func_output(output)
    return builder.get()
def forward_program(*tensors):
    return loaded(module(tensors), 'main')
def forward_step(*tensors):
    return [forward_program(*tensors)(*tensors)]
def compute():
    return [array(result) for result in forward_step(*tensors)]
def convert(array):
    return tvm.runtime.tensor(array.astype('bfloat16'))
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 18.755364418029785)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 18.755364418029785))[:5].tolist())
    sys.exit(1)
print("right")
