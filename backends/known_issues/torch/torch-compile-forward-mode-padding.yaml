title: Inductor cannot compile torch.func.jvp of a convolution with a padding mode
description: It raises "Cannot access storage of TensorWrapper". With zero padding it compiles.
witness:
  backend: torch-compile
  case: {input: [2, 2], kernel: 1, padding: 1, padding_mode: reflect, checks: [forward_mode]}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile
    when: {padding_mode: {not: zeros}}
    checks: [forward_mode]
    verdicts: [error]
    message: Cannot access storage of TensorWrapper
