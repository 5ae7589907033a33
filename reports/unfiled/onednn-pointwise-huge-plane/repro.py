# output on conv 1, 32→2, 5900×5900, kernel 1×1, stride 2, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys, subprocess, faulthandler
os.environ.update({'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'})
if sys.argv[1:] != ["child"]:  # the fault may kill the process
    status = subprocess.run([sys.executable, __file__, "child"]).returncode
    sys.exit(f"FAULT: exit status {status}" if status else 0)
faulthandler.dump_traceback_later(351, exit=True)  # a hang counts as the fault
import numpy as np
import torch, torch.nn.functional as F
torch.set_num_threads(2)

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
x = outer(signs(1, 1533554971, -1), np.kron(signs(1, 2070097613, -1), signs(32, 668502354, -1)), signs(5900, 1487246156, -1), signs(5900, 2007918815, -1))  # NCHW
w = outer(np.kron(signs(1, 906199437, -1), signs(2, 70434130, -1)), signs(32, 1627536084, -1), signs(1, 171621549, -1), signs(1, 2280842, -1))  # OIHW
exact = {(0, 0, 0, 0): 6.0, (0, 0, 0, 1): -6.0, (0, 0, 0, 2): -6.0, (0, 0, 0, 3): 6.0, (0, 0, 0, 4): -6.0, (0, 0, 0, 5): 6.0, (0, 0, 0, 6): 6.0, (0, 0, 0, 7): 6.0}

def array(tensor):
    return np.asarray(tensor.detach().cpu().numpy())
def convolve(x, w, b):
    return F.conv2d(x, w, b, padding='valid', stride=(2, 2), dilation=(1, 1), groups=1)
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in forward_step(*tensors)]
def convert(array):
    return torch.tensor(array, dtype=torch.float32, device='cpu')
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != (1, 2, 2950, 2950) or not all(abs(got[at] - exact[at]) <= 0.25 for at in exact):
    print('output', got.shape, got.shape == (1, 2, 2950, 2950) and {at: float(got[at]) for at in exact}, "\nexpected", exact)
    sys.exit(1)
print("right")
