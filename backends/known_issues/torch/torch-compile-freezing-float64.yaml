title: inductor's freezing raises on a convolution in float64
description: >
  Freezing hands the kernel to oneDNN to be packed, and oneDNN has no float64. Without freezing the
  same module compiles.
witness:
  backend: torch-compile
  case: {dtype: float64, batch: 3, in_channels: 2, out_channels: 4, input: [4, 4], kernel: 2,
         bias: true, activation: hardswish, wrt: []}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile
    when: {op: conv, rank: [2, 3], dtype: float64}
    checks: [shape, output]
    verdicts: [error]
    message: itensor_view_from_dense expects float
