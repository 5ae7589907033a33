title: TVM accepts a dilation of 0
description: Every tap then reads the same position, where other frameworks raise.
witness: {backend: tvm, case: {input: [1, 2], kernel: [1, 2], dilation: [1, 0], expect: rejected}}
seen: [apache-tvm==0.27.0.post1]
applies:
  - {backend: tvm, when: {dilation: {any: 0}}, checks: [output]}
