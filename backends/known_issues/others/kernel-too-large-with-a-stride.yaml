title: with a stride, a kernel that does not fit still gives an output of size 1
description: >
  MLX and Paddle divide towards zero when they compute the output's size, which turns a size of 0
  into 1.
witness: {backend: mlx, case: {input: [1], kernel: 2, stride: 2}}
seen: [mlx==0.32.5, paddlepaddle==3.3.1]
applies:
  - backend: [mlx, paddle]
    when: {op: conv, any_axis: {output: 0, stride: {min: 2}}}
    checks: [shape, output]
    message: has the shape
