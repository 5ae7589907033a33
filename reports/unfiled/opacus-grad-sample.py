# With one sample, grad_sample must equal grad. Exits 1 while it does not.
import sys
import torch
from opacus import GradSampleModule

wrong = False
for mode, layout in [("zeros", torch.contiguous_format), ("zeros", torch.channels_last), ("reflect", torch.contiguous_format)]:
    conv = torch.nn.Conv2d(2, 1, 3, padding=1, padding_mode=mode, bias=False)
    x = torch.arange(32.0).view(1, 2, 4, 4).contiguous(memory_format=layout)
    GradSampleModule(conv)(x).sum().backward()
    error = (conv.weight.grad_sample[0] - conv.weight.grad).abs().max().item()
    print(mode, layout, "largest error:", error)
    wrong |= error > 0
sys.exit(wrong)
