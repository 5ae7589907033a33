# Exits 1 while the backward pass cannot be compiled.
import sys
import torch, torch.nn.functional as F

x = torch.ones(2, 3, 19, 7).to(memory_format=torch.channels_last).requires_grad_()
w = torch.ones(5, 3, 4, 4, requires_grad=True)
y = torch.compile(lambda x, w: F.conv2d(x, w), dynamic=True)(x, w)
try:
    y.backward(torch.ones_like(y))
except RuntimeError as error:
    print(*str(error).splitlines()[:2], sep="\n")
    sys.exit(1)
print("right")
