title: tinygrad accepts a dilation of 0, and a stride of 0 when transposed
url: https://github.com/tinygrad/tinygrad/pull/14115
description: >
  With a dilation of 0 every tap reads the same position, and conv_transpose2d takes a stride of 0
  for 1. Other frameworks raise.
witness: {backend: tinygrad, case: {input: [1, 3], kernel: [1, 2], dilation: [1, 0], expect: rejected}}
seen: [tinygrad==0.14.0]
applies:
  - {backend: tinygrad, when: {dilation: {any: 0}}, checks: [output]}
  - {backend: tinygrad, when: {op: conv_transpose, stride: {any: 0}}, checks: [output]}
