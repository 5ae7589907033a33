title: the kernel gradient of a strided 1×1 convolution overruns oneDNN's workspace
url: https://github.com/uxlfoundation/oneDNN/issues/6035
description: >
  When the stride divides the size, oneDNN packs the input into a workspace, and writes past its
  end if there are fewer channels than a vector holds: 8 with AVX2, and 16 with AVX-512, where
  bfloat16 is affected too. dw is then wrong, or the process hangs, crashes or raises, depending on
  how its threads interleave. It needs channels last, which torch.compile, and TensorFlow with
  AVX-512, choose by themselves. In a transposed convolution the output takes the input's part.
witness:
  backend: torch
  case: {batch: 3, in_channels: 4, out_channels: 8, input: [40, 42], kernel: 1, stride: 2,
         layout: NHWC, repeat: 20, tags: [slow]}
seen: [torch==2.13.0, tensorflow==2.22.0, onednn==3.13.4]
when: {rank: [1, 2], groups: 1, kernel: 1, padding: {max: 0}, stride: {any: {min: 2}},
       stride_remainder: 0, wide_channels: {max: 15}, dtype: [float32, bfloat16]}
applies:
  # PyTorch takes channels last if the input or the kernel lies so.
  - backend: [onednn, torch, torch-grad-ops]
    when:
      - {wide_channels: {max: 7}, dtype: float32, layout: channels_last}
      - {wide_channels: {max: 7}, dtype: float32, op: conv, kernel_layout: [OWI, OHWI]}
      - {wide_channels: {max: 7}, dtype: float32, op: conv_transpose, kernel_layout: [IWO, IHWO]}
    checks: &checks [grad_kernel, bounds]
    verdicts: &verdicts [fail, error, crash, timeout]
  - backend: [torch, torch-grad-ops]
    when:
      - {layout: channels_last}
      - {op: conv, kernel_layout: [OWI, OHWI]}
      - {op: conv_transpose, kernel_layout: [IWO, IHWO]}
    cpu: avx512f
    checks: *checks
    verdicts: *verdicts
  - {backend: tensorflow-onednn, checks: *checks, verdicts: *verdicts,
     when: {wide_channels: {max: 7}, dtype: float32, layout: {not: channels_first}}}
  # These may choose channels last by themselves.
  - {backend: ["torch-compile*", keras-tensorflow-onednn], checks: *checks, verdicts: *verdicts,
     when: {wide_channels: {max: 7}, dtype: float32}}
  - {backend: [onednn, "torch-compile*", "*tensorflow-onednn"], cpu: avx512f, checks: *checks,
     verdicts: *verdicts}
intermittent: true
