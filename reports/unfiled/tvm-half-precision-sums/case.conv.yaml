# Written by conv-conformance repro
format: 1
cases:
- name: tvm-half-precision-sums
  description: TVM accumulates half-precision sums in half precision
  in_channels: 300
  input: [1]
  kernel: 1
  dtype: bfloat16
  data: [ones]
  cotangent: ones
