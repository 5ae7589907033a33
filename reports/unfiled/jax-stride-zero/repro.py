# shape on conv 1, 1→1, 3, kernel 2, stride 0, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import jax, jax.numpy as jnp
from jax import lax

dtype = 'float32'
x = np.array([-2, -2, 3], "float32").reshape([1, 1, 3])  # NCW
w = np.array([-2.220446049250313e-16, 4.440892098500626e-16], "float32").reshape([1, 1, 2])  # OIW

def refused(error):  # refusing this request is right, but these errors are no refusal
    if isinstance(error, (NameError, AttributeError, ImportError, SyntaxError, MemoryError)):
        raise error
    print("refused:", error)
    sys.exit(0)

try:
    def array(tensor):
        return np.asarray(tensor)
    def compiled(function):
        return jax.jit(function)
    def convolve(x, w, b):
        return lax.conv_general_dilated(x, w, window_strides=(0,), padding='VALID', rhs_dilation=(1,), dimension_numbers=('NCW', 'OIW', 'NCW'), feature_group_count=1)
    def forward_step(x, w, b):
        return [convolve(x, w, b)]
    def compute():
        return [array(result) for result in compiled(forward_step)(*tensors)]
    def convert(array):
        typed = array.astype(jnp.float32, copy=False)
        return jax.device_put(typed, jax.devices('cpu')[0])
    def raises(function):
        try:
            function()
        except Exception as error:
            print(error)
            return True
        return False
    def static_shape(x, w, b):
        return jax.eval_shape(lambda *operands: convolve(*operands), x, w, b).shape
    def static():
        return tuple(static_shape(*tensors[:3]))
    tensors = [convert(x), convert(w), None]
except Exception as error:
    refused(error)

if raises(static) != raises(compute):
    print("static inference raises:", raises(static), "execution:", raises(compute))
    sys.exit(1)
print("right")
