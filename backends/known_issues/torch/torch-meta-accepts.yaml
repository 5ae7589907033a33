title: PyTorch's meta device gives a shape for requests that execution refuses
url: https://github.com/pytorch/pytorch/issues/178125
description: >
  The meta function computes the output's size without execution's checks of output padding,
  groups, channels, the bias and dilation. A model that is traced or built on the meta device
  therefore looks sound until it first runs.
witness:
  backend: torch
  case: {op: conv_transpose, input: [3, 4], kernel: 2, stride: 2, output_padding: 2}
seen: [torch==2.10.0, torch==2.13.0]
device: any
applies:
  - backend: [torch, torch-no-onednn, torch-grad-ops, "torch-compile*"]
    when:
      - {expect: rejected}
      - {op: conv_transpose, output_padding: {any: {min: 1}}}
      - {output: {any: {max: 0}}}
    checks: [shape]
    message: but execution refuses it
