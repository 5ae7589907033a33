# shape on conv_transpose 1, 4→1, 1×1, kernel 3×3, dilation 2, output padding 1, valid, float32
# Exits 1 while the fault is there, and 0 once it is gone.
import os, sys
os.environ.update({'OMP_NUM_THREADS': '2', 'OMP_WAIT_POLICY': 'passive'})
import numpy as np
import torch, torch.nn.functional as F
torch.set_num_threads(2)
import tempfile, onnx, onnxruntime

dtype = 'float32'
x = np.array([-9.693522803355793e-27, 3.2311742677852644e-27, 9.693522803355793e-27, 6.462348535570529e-27], "float32").reshape([1, 4, 1, 1])  # NCHW
w = np.array([2, 3, 3, 1, -1, 2, 3, 2, -1, 1, 3, 3, 2, -3, -3, 1, 1, 3, 2, 2, 3, -2, 1, -2, -1, -3, 2, -3, 2, -1, 1, -3, 1, -1, 2, -2], "float32").reshape([4, 1, 3, 3])  # IOHW

def refused(error):  # refusing this request is right, but these errors are no refusal
    if isinstance(error, (NameError, AttributeError, ImportError, SyntaxError, MemoryError, Fault)):
        raise error
    print("refused:", error)
    sys.exit(0)

try:
    def array(tensor):
        return np.asarray(tensor.detach().cpu().numpy())
    def eager():
        return lambda x, w, b: F.conv_transpose2d(x, w, b, padding=(0, 0), output_padding=(1, 1), stride=(1, 1), dilation=(2, 2), groups=1)
    def exported(exporter, x, w, b):
        call = eager()

        class Model(torch.nn.Module):

            def forward(this, x, w, b=None):
                return call(x, w, b)
        given = tuple((tensor.contiguous() for tensor in (x, w, b) if tensor is not None))
        options = {'input_names': ['x', 'w', 'b'][:len(given)], 'dynamo': exporter == 'dynamo'}
        with tempfile.TemporaryDirectory() as folder:
            torch.onnx.export(Model().eval(), given, f'{folder}/m.onnx', verbose=False, **options)
            model = onnx.load(f'{folder}/m.onnx')
        return bytes(model.SerializeToString())
    class Fault(Exception):
        pass
    def convolve(x, w, b):
        eager()(x, w, b)
        given = {'x': x, 'w': w} if b is None else {'x': x, 'w': w, 'b': b}
        model = exported('dynamo', x, w, b)
        try:
            session = onnxruntime.InferenceSession(model, providers=['CPUExecutionProvider'])
            feeds = {name: np.ascontiguousarray(tensor.numpy()) for name, tensor in given.items()}
            return torch.from_numpy(session.run(None, feeds)[0])
        except Exception as error:
            raise Fault(f'refused: the model exports, and ONNX Runtime refuses it: {error}') from None
    def forward_step(x, w, b):
        return [convolve(x, w, b)]
    def compute():
        return [array(result) for result in forward_step(*tensors)]
    def convert(array):
        return torch.tensor(array, dtype=torch.float32, device='cpu')
    tensors = [convert(x), convert(w), None]
except Exception as error:
    refused(error)

try:
    results = compute()
except Exception as error:
    refused(error)
got = results[0]
if got.shape != (1, 1, 6, 6):
    print("the output has the shape", got.shape, "instead of", (1, 1, 6, 6))
    sys.exit(1)
print("right")
