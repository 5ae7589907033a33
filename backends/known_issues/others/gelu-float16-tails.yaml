title: the gradient of gelu by tanh is NaN for large arguments in float16
description: >
  In JAX and TensorFlow, this approximation takes a cube. In float16 the derivative of that overflows
  from 148 on, and is then multiplied by 0. The gradient at 300 is NaN, where it should be 1.
witness:
  backend: jax
  case: {dtype: float16, input: [1], kernel: 1, activation: gelu_tanh, data: {input: 300, kernel: 1}}
seen: [jax==0.10.2, tensorflow==2.22.0]
device: any
applies:
  - backend: [jax, keras-jax, "tensorflow*", "keras-tensorflow*"]
    when: {dtype: float16, activation: gelu_tanh}
    checks: [grad_input, grad_kernel, grad_bias, grad_residual]
    message: NaN or infinite values
