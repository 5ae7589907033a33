title: JAX accumulates a bfloat16 bias gradient in bfloat16
url: https://github.com/jax-ml/jax/pull/34939
description: >
  The witness's db is 1536 instead of 4480; a 1-D sum of 600 is right. JAX knows that reverse mode
  makes such sums, and allows them by default. In float16, a sum of 255×5×19 ones is 16,384.
witness:
  backend: jax
  case: {dtype: bfloat16, out_channels: 2, input: [70, 64], kernel: 1, bias: true, data: ones,
         cotangent: ones}
seen: [jaxlib==0.10.2]
applies:
  - backend: [jax, keras-jax]
    when:
      - {dtype: bfloat16, terms: {bias: {min: 257}}}
      - {dtype: float16, terms: {bias: {min: 2049}}}
    checks: [grad_bias, per_sample, ensemble]
    message: on data of one sign
