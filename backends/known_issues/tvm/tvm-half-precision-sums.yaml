title: TVM accumulates half-precision sums in half precision
description: >
  A sum of ones stops at 256 in bfloat16 and at 2048 in float16, in the output and in each gradient.
witness: {backend: tvm, case: {dtype: bfloat16, in_channels: 300, input: [1], kernel: 1, data: ones, cotangent: ones}}
seen: [apache-tvm==0.27.0.post1]
applies:
  - backend: tvm
    when:
      - {dtype: bfloat16, terms: {any: {min: 257}}}
      - {dtype: float16, terms: {any: {min: 2049}}}
    message: on data of one sign
