# shape on conv_transpose 1, 2→3, 4×4, kernel 3×3, valid, NHWC/native, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import ml_dtypes, tvm
from tvm import relax

dtype = 'float32'
x = np.array([-206158430208, 206158430208, -137438953472, 68719476736, -68719476736, 68719476736, 68719476736, -206158430208, 206158430208, -137438953472, -137438953472, 137438953472, 137438953472, 68719476736, 206158430208, 206158430208, 206158430208, -206158430208, -137438953472, -68719476736, -68719476736, -137438953472, 68719476736, -68719476736, 137438953472, 137438953472, -206158430208, 137438953472, 137438953472, 137438953472, 206158430208, 206158430208], "float32").reshape([1, 4, 4, 2])  # NHWC
w = np.array([-1.1175870895385742e-08, 3.725290298461914e-09, -3.725290298461914e-09, 1.1175870895385742e-08, 3.725290298461914e-09, 3.725290298461914e-09, 7.450580596923828e-09, -3.725290298461914e-09, -7.450580596923828e-09, 1.1175870895385742e-08, 1.1175870895385742e-08, 1.1175870895385742e-08, -1.1175870895385742e-08, -3.725290298461914e-09, 7.450580596923828e-09, 3.725290298461914e-09, -1.1175870895385742e-08, 1.1175870895385742e-08, 1.1175870895385742e-08, -3.725290298461914e-09, 7.450580596923828e-09, 1.1175870895385742e-08, -1.1175870895385742e-08, -7.450580596923828e-09, 3.725290298461914e-09, 7.450580596923828e-09, -1.1175870895385742e-08, -1.1175870895385742e-08, 3.725290298461914e-09, -3.725290298461914e-09, -7.450580596923828e-09, 1.1175870895385742e-08, -7.450580596923828e-09, -7.450580596923828e-09, 3.725290298461914e-09, -7.450580596923828e-09, 1.1175870895385742e-08, 3.725290298461914e-09, 3.725290298461914e-09, 1.1175870895385742e-08, 7.450580596923828e-09, -7.450580596923828e-09, -3.725290298461914e-09, 1.1175870895385742e-08, -3.725290298461914e-09, 7.450580596923828e-09, 3.725290298461914e-09, -3.725290298461914e-09, 1.1175870895385742e-08, -3.725290298461914e-09, 3.725290298461914e-09, -1.1175870895385742e-08, 7.450580596923828e-09, 1.1175870895385742e-08], "float32").reshape([2, 3, 3, 3])  # IOHW

def array(tensor):
    return np.asarray(tensor.numpy())
def loaded(program, entry):
    machine = relax.VirtualMachine(tvm.compile(program, target='llvm'), tvm.cpu())
    return lambda *tensors: machine[entry](*(t for t in tensors if t is not None))
def convolve(x, w, b):
    return relax.op.nn.conv2d_transpose(x, w, output_padding=(0, 0), strides=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), groups=1, data_layout='NHWC', kernel_layout='IOHW')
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

results = compute()
got = results[0]
if got.shape != (1, 6, 6, 3):
    print("the output has the shape", got.shape, "instead of", (1, 6, 6, 3))
    sys.exit(1)
print("right")
