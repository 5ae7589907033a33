# output on conv 1, 1→1, 1×2, kernel 1×2, dilation 1×0, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import ml_dtypes, tvm
from tvm import relax

dtype = 'float32'
x = np.array([1.52587890625e-05, -4.57763671875e-05], "float32").reshape([1, 1, 1, 2])  # NCHW
w = np.array([-3, 1], "float32").reshape([1, 1, 1, 2])  # OIHW

def refused(error):  # refusing this request is right, but these mean that the script is broken
    if isinstance(error, (NameError, AttributeError, ImportError, SyntaxError, MemoryError)):
        raise error
    print("refused:", error)
    sys.exit(0)

try:
    def array(tensor):
        return np.asarray(tensor.numpy())
    def loaded(program, entry):
        machine = relax.VirtualMachine(tvm.compile(program, target='llvm'), tvm.cpu())
        return lambda *tensors: machine[entry](*(t for t in tensors if t is not None))
    def convolve(x, w, b):
        return relax.op.nn.conv2d(x, w, strides=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 0), groups=1, data_layout='NCHW', kernel_layout='OIHW')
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
    def forward_program(*tensors):
        return loaded(module(tensors), 'main')
    def forward_step(*tensors):
        return [forward_program(*tensors)(*tensors)]
    def compute():
        return [array(result) for result in forward_step(*tensors)]
    def convert(array):
        return tvm.runtime.tensor(array.astype('float32'))
    tensors = [convert(x), convert(w), None]
except Exception as error:
    refused(error)

try:
    results = compute()
except Exception as error:
    refused(error)
got = results[0]
if got is not None:
    print('accepted a request that has no meaning, and returned the shape', got.shape)
    sys.exit(1)
print("right")
