title: jax.eval_shape gives a shape for a stride of 0
description: >
  Tracing divides by the stride in NumPy, which only warns. The call is refused later, when it is
  lowered for the compiler.
witness: {backend: jax, case: {input: [3], kernel: 2, stride: 0, expect: rejected}}
seen: [jax==0.10.2]
device: any
applies:
  - {backend: jax, when: {stride: {any: 0}}, checks: [shape], message: but execution refuses it}
