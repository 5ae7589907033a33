title: MLX computes float64 convolutions in float32
description: >
  On the CPU the result has the dtype float64 and the precision and range of float32. Some other
  float64 shapes are refused as unsupported.
witness: {backend: mlx, case: {dtype: float64, input: [4], kernel: 2}}
seen: [mlx==0.32.5]
applies:
  - {backend: mlx, when: {dtype: float64}, message: within the bound of float32}
  - {backend: mlx, when: {dtype: float64}, message: wrong only at}
