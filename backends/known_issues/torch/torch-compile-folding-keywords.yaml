title: inductor's efficient_conv_bn_eval_fx_passes drops a convolution's keyword arguments
url: https://github.com/pytorch/pytorch/issues/196165
description: >
  The pass is off by default. It rebuilds the call from its positional arguments, so a stride,
  padding, dilation or groups that came by keyword is lost. With x = [1, 2, 3, 4], w = [1, 1] and a
  stride of 2, the output has three positions for two.
witness:
  backend: torch-compile
  case: {input: [4], kernel: 2, stride: 2, bias: true, batch_norm: true, wrt: []}
seen: [torch==2.13.0]
device: any
applies:
  - backend: "torch-compile*"
    when:
      - {batch_norm: true, stride: {any: {min: 2}}}
      - {batch_norm: true, dilation: {any: {min: 2}}}
      - {batch_norm: true, padding: {any: {min: 1}}}
      - {batch_norm: true, groups: {min: 2}}
    checks: [shape, output]
    verdicts: [fail, error]
    message: efficient_conv_bn_eval_fx_passes, by keyword
