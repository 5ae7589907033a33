# Written by conv-conformance repro
format: 1
cases:
- name: mlx-float64-in-float32
  description: MLX computes float64 convolutions in float32
  input: [4]
  kernel: 2
  dtype: float64
