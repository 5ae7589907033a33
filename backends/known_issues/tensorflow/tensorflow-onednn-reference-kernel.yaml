title: oneDNN takes its reference kernel for a large 3-D kernel gradient, and can need over a minute
description: >
  With AVX2, dw takes about 80 times as long as with oneDNN off, and ONEDNN_VERBOSE=1 shows
  `ref:any`. The values are right.
witness:
  backend: tensorflow-onednn
  case: {in_channels: 64, out_channels: 64, input: [16, 56, 56], kernel: 3, padding: same,
         wrt: [kernel], tags: [slow]}
seen: [tensorflow==2.22.0]
applies:
  - backend: tensorflow-onednn
    when: {op: conv, in_channels: 64, out_channels: 64, input: [[16, 56, 56]], kernel: 3, stride: 1}
    checks: [grad_kernel]
    verdicts: [timeout]
intermittent: true
