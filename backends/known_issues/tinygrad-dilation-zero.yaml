title: tinygrad accepts a dilation of 0
url: https://github.com/tinygrad/tinygrad/pull/14115
description: Every tap then reads the same position, where other frameworks raise.
witness: {backend: tinygrad, case: {input: [1, 3], kernel: [1, 2], dilation: [1, 0], expect: rejected}}
seen: [tinygrad==0.14.0]
applies:
  - {backend: tinygrad, when: {dilation: {any: 0}}, checks: [output]}
