# grad_kernel on conv 0, 3→40, 5×6, kernel 3×2, valid, bias, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys, subprocess, faulthandler
os.environ.update({'OMP_NUM_THREADS': '2'})
if sys.argv[1:] != ["child"]:  # the fault may kill the process
    status = subprocess.run([sys.executable, __file__, "child"]).returncode
    sys.exit(f"FAULT: exit status {status}" if status else 0)
faulthandler.dump_traceback_later(90, exit=True)  # a hang counts as the fault
import numpy as np
from conformance import Conv
import importlib
adapter = getattr(importlib.import_module('conformance.backends.tvm_adapter'), 'TvmAdapter')({})
from conformance.worker.service import answer

dtype = 'float32'
x = np.array([], "float32").reshape([0, 3, 5, 6])  # NCHW
w = np.array([-1, 3, -2, 1, -2, -3, 1, 1, 1, 3, 1, 3, 2, 1, 1, 1, 1, -3, -3, 1, 1, 1, 1, 3, -1, 3, -1, 2, -2, 2, 3, -3, -1, 2, -3, -1, 3, -2, -1, -3, 2, 3, 1, 3, -2, 2, 3, 3, 3, 1, -2, 3, 1, 1, -2, -1, -1, -2, 1, 2, 2, -1, 2, -1, -3, 2, -2, 1, -1, -1, -3, 1, 3, -1, -1, 2, -1, -2, -3, 2, 3, -3, 1, -2, -1, -1, 3, -2, -3, -3, -3, 3, -2, -3, 2, 2, 3, 3, -1, 3, -1, -3, 1, 1, 2, -2, 3, 1, 2, 3, -1, 3, -1, -2, -1, 2, 3, 1, 2, 3, -3, -2, 3, 3, 2, -3, -2, -3, 3, -3, -1, 2, -2, -2, -1, 2, -1, -1, 1, -2, 2, -3, -1, 3, 3, 3, 2, -3, -2, -1, -2, 2, 3, 2, 3, 1, -1, 3, -3, 1, 1, 2, 3, -1, 1, -3, 2, 2, -3, 2, -2, 2, -2, -3, 2, 1, 1, 2, -2, -3, -1, 1, 2, 2, 2, 3, -1, -1, 2, -2, -3, -1, 1, -2, 1, -1, 3, 2, -2, 3, 2, -1, -3, 1, 1, -2, -3, 2, -2, -3, -3, -3, 2, 1, 2, -2, -3, -2, 3, 1, 1, 1, 2, -3, 3, 2, 2, -1, -3, 2, 3, -3, -1, -2, -1, 2, -2, -3, -1, 1, 3, -3, -3, -3, -2, -3, -3, 2, 1, 3, 1, 2, -3, -1, -1, 3, 1, -2, -2, 1, -2, 3, 3, -3, -2, -1, 1, 3, 1, -2, -3, -1, -2, 1, 3, 3, -1, 1, 1, 1, -2, 2, -3, 1, -2, 3, 1, 2, -2, -1, 3, 1, -3, 1, 1, 3, -2, -2, -3, 2, -3, -3, 3, -2, 1, -1, 3, -1, 3, 3, 1, 3, -2, -1, -3, -1, 2, -1, -2, -1, 3, 1, 2, 3, -1, 1, 2, -2, -2, 1, 1, 1, -2, 3, -1, -1, -3, 3, -1, -1, -1, -1, 2, 1, -2, -3, -2, -3, -1, 2, 2, -2, 1, -2, 1, 3, 1, -2, 1, -3, -2, -1, 3, 2, -2, 3, 2, 3, -3, 1, 1, -2, 3, 3, 3, -1, -1, -1, 1, 3, 1, -3, 1, 3, 3, -3, -3, -2, -3, -1, 2, 1, -2, 3, -3, -3, 2, 1, -2, 3, 2, -2, 2, -1, 1, -2, -3, 3, 2, 1, 3, -3, -3, -2, -3, -3, 1, 1, 1, -3, -2, -3, -3, -1, 1, -3, 2, 1, -3, -2, -2, -3, 3, -3, -1, 2, -1, 2, 1, 2, 1, -3, 3, 1, -3, -3, -1, 1, -2, -3, -2, 2, 2, -3, -1, 1, -1, -1, -2, 1, 2, 1, -2, -1, -1, 3, -1, 1, -2, -2, 1, 2, -2, 1, 3, 3, -3, -3, 1, 1, 1, -3, -3, -3, -2, -1, 1, -3, 1, 1, -3, -1, -3, -1, 3, -3, 1, -3, -1, 2, 3, 1, -3, 3, 2, 2, -2, 1, 1, 3, 1, 2, 3, -1, 3, -2, 3, 1, 1, -1, -2, 2, -3, 3, 3, -3, -3, -3, -1, -2, 2, 1, -2, -1, 1, -1, 3, -3, -2, -3, 3, 1, 1, 1, -1, 2, 3, 1, -3, -2, -1, -3, 1, -2, -1, 2, -3, 1, 2, 1, -1, -2, -1, -3, 1, -2, 2, 2, 2, -3, -1, 1, 1, -1, -2, 2, -1, 1, 3, 2, -3, 2, -3, -3, -2, 3, -2, 3, -1, -2, -3, -3, 2, 3, 2, -3, 2, -2, -3, -3, -1, -3, 2, -1, 1, 2, 2, -1, 1, -2, 2, 1, -3, 1, 1, -3, 2, 2, 1, -3, 1, 1, -2, 3, 2, -3, -2, 3, -3, 2, -3, -2, 3, -3, -2, 2, 1, -3, 3, 1, 3, -2, -1, -3, -3, -1, 1, -1, -3, 3, 2, 3, -1, 1, 1, -2, 3, -3, 3, 2, -3, -3, 3, 1, -2, 3, 2, -2, -1, -1, -2, -1, 1, -2, 2, -3, 3, -1, -1, 3, -2, 3, -1, -2, -2, 3, -3, -1, -3, 1, 2, 1, 2, 2, -1, 1, 3, 2, 3, -3, 2, -3, -2, 3, -1, 1, 1, 1, -1, 2, -1, -3, 3, 1, 3, -2, 2, -1, 2, -3], "float32").reshape([40, 3, 3, 2])  # OIHW
b = np.array([-3, -2, 1, -1, 3, 3, 1, 3, -1, 1, 3, -2, 3, 2, 2, -2, 3, 3, -2, 1, -3, 3, 3, -2, 1, 2, -1, -3, -1, -3, -2, -2, -2, 3, 3, 2, -2, -1, 2, 1], "float32").reshape([40])  # O
dy = np.array([], "float32").reshape([0, 40, 3, 5])  # NCHW
expected = np.full((40, 3, 3, 2), 0, "float64")  # OIHW

conv = Conv(transposed=False, batch=0, in_channels=3, out_channels=40, groups=1, input=(5, 6), kernel=(3, 2), stride=(1, 1), dilation=(1, 1), output_padding=(0, 0), output=(3, 5), padding=((0, 0), (0, 0)), padding_name='valid', padding_mode='zeros', layout='native', kernel_layout='native', memory={'input': 'contiguous', 'kernel': 'contiguous', 'cotangent': 'contiguous'}, dtype='float32', wrt=('input', 'kernel', 'bias'), autocast=None)
given = [x, w, b, dy]
def compute():
    global reply
    reply = answer(adapter, 'backward', conv, given)
    if not reply.ok:
        raise RuntimeError(reply.text)
    returned = reply.arrays
    # None stands for zeros.
    return [np.zeros_like(expected, dtype) if returned[n] is None and "expected" in globals() else np.asarray(returned[n]) for n in [0, 1, 2]]

for _ in range(200):  # the fault does not show every time
    faulthandler.dump_traceback_later(90, exit=True)
    results = compute()
    got = results[1]
    if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
        print('grad_kernel', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
        sys.exit(1)
print("right")
