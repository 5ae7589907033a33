title: past 2^24 on an axis, the last outputs are wrong
description: >
  Eigen's image patches compute the number of output positions in float32, which holds only some
  of the integers past 2^24. Where that rounds down, the last positions get no patch: with a width
  of 16,777,300 and a kernel of 3, the last two outputs are 0 or garbage.
witness:
  backend: tensorflow
  case: {input: [1, 16777300], kernel: [1, 3], wrt: [], data: separable, tags: [large]}
seen: [tensorflow==2.22.0, jaxlib==0.10.2]
applies:
  - backend: [tensorflow, jax]
    when: {input: {any: {min: 16777217}}}
    checks: [output]
