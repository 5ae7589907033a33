title: TVM accepts a transposed convolution in any layout, and then fails with an internal error
description: >
  Relax takes the layouts and infers the output's shape. Legalization handles only channels first
  with an IOHW kernel, and leaves any other call as it is, with a log line that is off by default.
  The compiler then raises InternalError: "CodeGenVM cannot emit this Relax operator directly".
witness:
  backend: tvm
  case: {op: conv_transpose, in_channels: 2, out_channels: 3, input: [4, 4], kernel: 3,
         layout: NHWC, wrt: []}
seen: [apache-tvm==0.27.0.post1]
applies:
  - backend: tvm
    when:
      - {op: conv_transpose, layout: channels_last}
      - {op: conv_transpose, kernel_layout: {not: [native, IOW, IOHW, IODHW]}}
    checks: [shape, output]
    verdicts: [error]
    message: CodeGenVM cannot emit this Relax operator directly
