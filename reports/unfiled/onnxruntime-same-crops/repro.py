# output on conv 1, 1→1, 4, kernel 1, stride 4, same, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2'})
import numpy as np
import onnx, onnxruntime

dtype = 'float32'
x = np.array([-2, 3, -3, -2], "float32").reshape([1, 1, 4])  # NCW
w = np.array([1], "float32").reshape([1, 1, 1])  # OIW
expected = np.array([-2], "float64").reshape([1, 1, 1])  # NCW

def array(tensor):
    return np.asarray(tensor)
def node(names):
    return onnx.helper.make_node('Conv', names, ['y'], strides=[4], dilations=[1], group=1, auto_pad='SAME_UPPER')
def graph(node, x, w, b):
    weights = [onnx.numpy_helper.from_array(a, name) for name, a in (('w', w), ('b', b)) if a is not None]
    element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    given, result = (onnx.helper.make_tensor_value_info(n, element, s) for n, s in (('x', x.shape), ('y', None)))
    graph = onnx.helper.make_graph([node], 'conv', [given], [result], weights)
    return onnx.helper.make_model_gen_version(graph, opset_imports=[onnx.helper.make_opsetid('', 22)])
def model(x, w, b):
    return graph(node(['x', 'w'] if b is None else ['x', 'w', 'b']), x, w, b)
def session(model):
    options = onnxruntime.SessionOptions()
    if 'CPUExecutionProvider' != 'CPUExecutionProvider':
        options.add_session_config_entry('session.disable_cpu_ep_fallback', '1')
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ['CPUExecutionProvider'])
def convolve(x, w, b):
    loaded = session(model(x, w, b))
    return loaded.run(None, {'x': x})[0]
def forward_step(x, w, b):
    return [convolve(x, w, b)]
def compute():
    return [array(result) for result in forward_step(*tensors)]
def convert(array):
    return array.astype('float32', copy=False)
tensors = [convert(x), convert(w), None]

results = compute()
got = results[0]
if got.shape != expected.shape or got.dtype != dtype or np.any(~(abs(got - expected) <= 0.25)):
    print('output', got.shape, got.dtype, got.ravel(), "\nexpected", expected.shape, expected.ravel(), "\nfirst wrong at", got.shape == expected.shape and np.argwhere(~(abs(got - expected) <= 0.25))[:5].tolist())
    sys.exit(1)
print("right")
