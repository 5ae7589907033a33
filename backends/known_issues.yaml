# Each is described in reports/FINDINGS.md, under the heading that its comment gives. An issue names
# only the releases on which it was seen.
known_issues:
  # oneDNN: a strided 1×1 kernel gradient overruns its workspace
  # With two threads it may leave no trace on a small input, where with one it usually crashes.
  - &overrun
    backend: torch
    versions: torch==2.13.0
    cpu: avx2
    when:
      - <<: &packed-input
          <<: &packed
            rank: 2
            dtype: float32
            groups: 1
            kernel: 1
            stride: {any: {min: 2}}
            stride_remainder: 0
            padding: {max: 0}
          op: conv
          in_channels: {max: 7}
        layout: channels_last
      - {<<: *packed-input, kernel_layout: OHWI}
      - <<: &packed-output {<<: *packed, op: conv_transpose, out_channels: {max: 7}}
        layout: channels_last
    checks: [grad_kernel]
    verdicts: [fail, crash, timeout]
    intermittent: true
    url: https://github.com/uxlfoundation/oneDNN/issues/6035
    reason: the kernel gradient of a strided 1×1 convolution in channels last overruns its workspace
  - {<<: *overrun, backend: torch-grad-ops, when: {<<: *packed-input, layout: channels_last}}
  # Inductor moves tensors with several channels to channels last by itself.
  - <<: *overrun
    backend: torch-compile
    when:
      - {<<: *packed-input, layout: channels_last}
      - {<<: *packed-input, in_channels: {min: 2, max: 7}}
      - {<<: *packed-output, out_channels: {min: 2, max: 7}}
  - <<: *overrun
    backend: &onednn [tensorflow-onednn, keras-tensorflow-onednn]
    versions: tensorflow==2.22.0
    when:
      - {<<: *packed-input, layout: [native, channels_last]}
      - {<<: *packed-output, layout: [native, channels_last]}
      - {<<: *packed-input, rank: 1, layout: [native, channels_last], output: {min: 9}}
      - {<<: *packed-output, rank: 1, layout: [native, channels_last], input: {min: 9}}
    verdicts: [fail, crash]
  # With AVX-512 a vector holds 16 channels, and oneDNN takes bfloat16 too. No plane up to 4×4 shows it.
  - &wide-overrun
    <<: *overrun
    cpu: avx512f
    when:
      - <<: &wide-input
          <<: &wide {<<: *packed, dtype: [float32, bfloat16]}
          op: conv
          in_channels: {max: 15}
          output: &splittable {any: {min: 5}}
        layout: channels_last
      - {<<: *wide-input, kernel_layout: OHWI, dtype: float32, in_channels: {min: 2, max: 15}}
      - <<: &wide-output {<<: *wide, op: conv_transpose, out_channels: {max: 15}, input: *splittable}
        layout: channels_last
  - {<<: *wide-overrun, backend: torch-grad-ops, when: {<<: *wide-input, layout: channels_last}}
  - <<: *wide-overrun
    backend: torch-compile
    when:
      - {<<: *wide-input, layout: channels_last}
      - {<<: *wide-input, dtype: float32, in_channels: {min: 2, max: 15}}
      - {<<: *wide-output, dtype: float32, out_channels: {min: 2, max: 15}}
      - {<<: *wide-output, layout: channels_last, out_channels: {min: 2, max: 15}}
  # The damage may hit oneDNN's own objects, and then it raises.
  - &damaged
    <<: *wide-overrun
    when: {<<: &two-channels {<<: *wide-output, dtype: float32, out_channels: 2}, layout: channels_last}
    verdicts: [error]
    message: primitive
  - {<<: *damaged, backend: torch-compile, when: *two-channels}
  - <<: *wide-overrun
    backend: *onednn
    versions: tensorflow==2.22.0
    when:
      - *wide-input
      - *wide-output
      - {<<: *wide-input, rank: 1, output: {min: 18}}
      - {<<: *wide-output, rank: 1, input: {min: 18}}

  # XLA: cropping one end and padding the other reads out of bounds
  # Each result is a convolution of its own, and the fault needs that one to be undilated. What lies
  # out of bounds may happen to be zero.
  - &cropping
    backend: jax
    versions: jaxlib==0.10.2
    when:
      <<: &cropped
        rank: [1, 2]
        dtype: {not: float64}
        padding_before: {max: 0}
        slack: {min: 0}
        any_axis: {padding_before: {max: -1}, padding_after: {min: 1}}
      op: conv
      dilation: 1
      in_channels_per_group: &several {min: 2}
    checks: [output, forward_mode, second_order]
    intermittent: true
    url: https://github.com/openxla/xla/issues/48713
    reason: XLA reads out of bounds when an axis is cropped at its start and padded at its end
  - {<<: *cropping, checks: [grad_kernel], when: {<<: *cropped, op: conv, rank: 2, stride: 1}}
  - <<: *cropping
    checks: [grad_input]
    when: {<<: *cropped, op: conv_transpose, dilation: 1, out_channels_per_group: *several}
  - {<<: *cropping, checks: [second_order], when: {<<: *cropped, op: conv_transpose, stride: 1}}
  - &overhanging
    <<: *cropping
    when:
      <<: &overhung
        rank: [1, 2]
        dtype: {not: float64}
        stride: 1
        overhang_before: {min: 0}
        overhang: {min: 0}
        any_axis: {overhang_before: {min: 1}, overhang_after: {max: -1}}
      op: conv
      dilation: 1
      out_channels_per_group: *several
    checks: [grad_input]
    reason: XLA reads out of bounds when the padding exceeds the kernel at the start of an axis only
  - {<<: *overhanging, checks: [second_order], when: {<<: *overhung, op: conv}}
  - <<: *overhanging
    checks: [output, forward_mode, second_order]
    when: {<<: *overhung, op: conv_transpose, dilation: 1, in_channels_per_group: *several}
  - {<<: *overhanging, checks: [grad_kernel], when: {<<: *overhung, op: conv_transpose, rank: 2}}
  - &under-tensorflow
    <<: *overhanging
    backend: tensorflow-xla
    versions: tensorflow==2.22.0
    when: {<<: *overhung, op: conv, rank: 2, dilation: 1, out_channels_per_group: *several}
    checks: [grad_input, second_order]
  - <<: *under-tensorflow
    when: {<<: *overhung, op: conv_transpose, rank: 2, dilation: 1, in_channels_per_group: *several}
    checks: [output, forward_mode, second_order]

  # XLA: minutes to compile a kernel gradient at large batches
  - &compiling
    backend: jax
    versions: jaxlib==0.10.2
    when: {<<: &compiled {batch: 130, out_channels: 8, input: [[5, 4]], kernel: [[3, 2]]}, depthwise: true}
    checks: [grad_kernel]
    verdicts: [timeout]
    intermittent: true
    reason: XLA takes minutes to compile this kernel gradient on a CPU
  - <<: *compiling
    backend: [jax, keras-jax]
    when: {<<: *compiled, op: conv_transpose, in_channels: 16, stride: 2}

  # TensorFlow: a kernel larger than the input
  - &garbage
    backend: tensorflow-onednn
    versions: tensorflow==2.22.0
    when: {op: conv, dtype: float32, output: {any: 0}}
    checks: [shape, output]
    url: https://github.com/tensorflow/tensorflow/issues/64396
    reason: with oneDNN, an output of size 0 comes back in the input's shape, filled with garbage
  - {<<: *garbage, backend: *onednn, versions: tensorflow==2.16.1}
  - {<<: *garbage, cpu: avx512f, when: {op: conv, dtype: bfloat16, output: {any: 0}}}
  - &unwritten
    backend: [tensorflow, tensorflow-raw-ops]
    versions: tensorflow==2.22.0
    when: &unstrided {<<: &no-output {op: conv, output: {any: 0}}, stride: 1}
    checks: [grad_kernel]
    intermittent: true
    reason: with an output of size 0, the kernel gradient is uninitialised memory
  - &segfault
    <<: *unwritten
    when: &strided {<<: *no-output, stride: {any: *several}}
    verdicts: [crash]
    reason: with a stride and an output of size 0, a gradient ends in a segfault
  - &segfault-3d {<<: *segfault, when: {<<: *strided, rank: 3}, checks: [grad_input]}
  # oneDNN leaves these dtypes to the plain kernels, and without AVX-512 bfloat16 too.
  - {<<: *unwritten, backend: tensorflow-onednn, when: {<<: *unstrided, dtype: &left [float64, float16]}}
  - {<<: *segfault, backend: tensorflow-onednn, when: {<<: *strided, dtype: *left}}
  - {<<: *segfault-3d, backend: tensorflow-onednn, when: {<<: *strided, rank: 3, dtype: *left}}
  - <<: [&narrow {backend: tensorflow-onednn, cpu_without: avx512f}, *unwritten]
    when: {<<: *unstrided, dtype: bfloat16}
  - {<<: [*narrow, *segfault], when: {<<: *strided, dtype: bfloat16}}
  - {<<: [*narrow, *segfault-3d], when: {<<: *strided, rank: 3, dtype: bfloat16}}

  # TensorFlow with oneDNN: an empty batch
  - &no-samples
    backend: tensorflow-onednn
    versions: tensorflow==2.22.0
    when: {batch: 0, op: conv, dtype: float32}
    checks: [shape, output]
    verdicts: [fail, error]
    reason: with oneDNN, the output for an empty batch has the input's shape
  - <<: *no-samples
    backend: keras-tensorflow-onednn
    when: {batch: 0, op: conv, dtype: float32, layout: [native, channels_last]}
  - <<: *no-samples
    backend: *onednn
    cpu: avx512f
    when: {batch: 0, op: conv, dtype: bfloat16, layout: [native, channels_last]}
  - &no-samples-transposed
    backend: *onednn
    versions: tensorflow==2.22.0
    when: {batch: 0, op: conv_transpose, rank: [2, 3], dtype: float32}
    checks: [grad_input]
    reason: with oneDNN, a transposed input gradient for an empty batch has the output's shape
  - {<<: *no-samples-transposed, cpu: avx512f, when: {batch: 0, op: conv_transpose, rank: 2, dtype: bfloat16}}

  # TensorFlow: a depthwise kernel gradient for an empty batch
  - &returns-early
    backend: [tensorflow, tensorflow-raw-ops, keras-tensorflow]
    versions: tensorflow==2.22.0
    when: &depthwise-of-none {batch: 0, op: conv, depthwise: true, rank: 2}
    checks: [grad_kernel]
    intermittent: true
    url: https://github.com/tensorflow/tensorflow/pull/126484
    reason: for an empty batch, the depthwise kernel gradient is uninitialised memory
  - {<<: *returns-early, backend: *onednn, when: {<<: *depthwise-of-none, dtype: *left}}
  - {<<: *returns-early, backend: *onednn, cpu_without: avx512f, when: {<<: *depthwise-of-none, dtype: bfloat16}}

  # TensorFlow: depthwise with both stride and dilation
  - &depthwise
    backend: [tensorflow, tensorflow-onednn, tensorflow-xla]
    versions: tensorflow==2.22.0
    when:
      <<: &both {op: conv, rank: 2, depthwise: true, stride: {any: *several}, dilation: {any: *several}}
      output: {min: 1}
    checks: [shape, output, grad_input, grad_kernel]
    url: https://github.com/tensorflow/tensorflow/issues/100237
    reason: depthwise_conv2d accepts a stride with a dilation, which it documents as invalid, and is wrong
  - <<: *depthwise
    backend: tensorflow-onednn
    when: {<<: *both, dtype: float32, output: {any: {max: 0}}}
    checks: [shape, output]
  - <<: *depthwise
    backend: tensorflow-onednn
    cpu: avx512f
    when: {<<: *both, dtype: bfloat16, output: {any: {max: 0}}}
    checks: [shape, output]

  # TensorFlow: 3-D SAME padding goes negative
  - &same-3d
    backend: [tensorflow, tensorflow-raw-ops, keras-tensorflow]
    versions: tensorflow==2.22.0
    when:
      <<: &spare {rank: 3, padding: same, slack: {any: *several}, dtype: [float32, float64]}
      op: conv
    checks: [output, forward_mode, second_order]
    reason: with the stride beyond the kernel, conv3d with SAME padding starts inside the input
  - &same-3d-transposed
    <<: *same-3d
    when: {<<: *spare, op: conv_transpose}
    checks: [grad_input, second_order]
  - <<: *same-3d
    backend: *onednn
    when: {<<: *spare, op: conv, dtype: float64}
  - {<<: *same-3d-transposed, backend: *onednn, when: {<<: *spare, op: conv_transpose, dtype: float64}}

  # TensorFlow: static inference swaps two dilations in 3-D
  - backend: tensorflow-onednn
    versions: tensorflow==2.22.0
    when:
      op: conv
      padding: valid
      dilation: [[2, 1, 2], [1, 1, 2]]
      kernel: {not: [[3, 1, 1]]}
      layout: [native, channels_last]
    checks: [shape]
    message: static inference says
    reason: the static shape of conv3d swaps the dilations of height and width

  # TensorFlow with oneDNN: reference kernels at real sizes
  - backend: tensorflow-onednn
    versions: tensorflow==2.22.0
    cpu: avx2
    when: {op: conv, in_channels: 64, out_channels: 64, input: [[16, 56, 56]], kernel: 3, stride: 1}
    checks: [grad_kernel]
    verdicts: [timeout]
    intermittent: true
    reason: oneDNN takes its reference kernel for this kernel gradient, and can need over a minute

  # Half-precision accumulators
  # A sum of ones that stops at 256 leaves its bound at 274 terms; one that stops at 2048, at 2065.
  - &tensorflow-sums
    backend: [tensorflow, tensorflow-onednn, tensorflow-raw-ops, keras-tensorflow, keras-tensorflow-onednn]
    versions: tensorflow==2.22.0
    when: {<<: &ones {dtype: bfloat16, data: ones, cotangent: ones}, terms: {bias: &long {min: 274}}}
    checks: [grad_bias]
    reason: TensorFlow accumulates bfloat16 gradients in bfloat16
  - &kernel-sums
    <<: *tensorflow-sums
    backend: &plain [tensorflow, tensorflow-raw-ops, keras-tensorflow]
    when: &long-kernel {<<: *ones, rank: [1, 2], kernel: {any: *several}, terms: {kernel: *long}}
    checks: [grad_kernel]
  - &input-sums
    <<: *tensorflow-sums
    backend: *plain
    when:
      - {<<: &fanned {<<: *ones, kernel: {any: *several}, out_channels_per_group: *long}, op: conv}
      - {<<: *fanned, op: conv_transpose, rank: 3}
    checks: [grad_input]
  # oneDNN takes bfloat16 only with AVX-512, and then not with conv2d's explicit padding.
  - {<<: *kernel-sums, backend: *onednn, cpu_without: avx512f}
  - {<<: *input-sums, backend: *onednn, cpu_without: avx512f}
  - <<: *kernel-sums
    backend: tensorflow-onednn
    cpu: avx512f
    when: {<<: *long-kernel, rank: 2, padding: &explicit {not: [valid, same]}}
  - <<: *input-sums
    backend: tensorflow-onednn
    cpu: avx512f
    when: {<<: *fanned, op: conv, rank: 2, padding: *explicit}
  - backend: [jax, keras-jax]
    versions: jaxlib==0.10.2
    when: {dtype: bfloat16, rank: [2, 3], cotangent: ones, terms: {bias: *long}}
    checks: [grad_bias]
    url: https://github.com/jax-ml/jax/pull/34939
    reason: JAX accumulates a bfloat16 bias gradient in bfloat16
  - &tvm-sums
    backend: tvm
    versions: &tvm apache-tvm==0.27.0.post1
    when:
      - {<<: *ones, terms: {output: *long}}
      - {<<: *ones, dtype: float16, terms: {output: &longer {min: 2065}}}
    checks: [output]
    message: the sums stop at
    reason: TVM accumulates half-precision sums in half precision
  - {<<: *tvm-sums, checks: [grad_input], when: {<<: *ones, dtype: float16, terms: {input: *longer}}}
  - {<<: *tvm-sums, checks: [grad_kernel], when: {<<: *ones, dtype: float16, terms: {kernel: *longer}}}
  - {<<: *tvm-sums, checks: [grad_bias], when: {<<: *ones, dtype: float16, terms: {bias: *longer}}}

  # TVM: the gradient rule forgets the dilation
  - backend: tvm
    versions: *tvm
    when: &dilated {op: conv, rank: 2, output: {min: 1}, any_axis: {dilation: {min: 2}, kernel: {min: 2}}}
    checks: [grad_input, grad_kernel, grad_bias]
    verdicts: [error]
    message: expects the output padding less than the strides
    reason: the gradient rule of conv2d leaves the dilation out, and then refuses its own result
  - backend: tvm
    versions: *tvm
    when: *dilated
    checks: [grad_input]
    message: has the shape
    reason: the gradient rule of conv2d leaves the dilation out, so dx has the wrong shape

  # TVM: an empty batch
  - backend: tvm
    versions: *tvm
    when: {batch: 0, op: conv, rank: 2}
    checks: [grad_kernel, grad_bias]
    intermittent: true
    reason: for an empty batch, the kernel and bias gradients are uninitialised memory
  - backend: tvm
    versions: *tvm
    when: {batch: 0, op: conv, rank: 2, depthwise: true}
    checks: [grad_input, grad_kernel, grad_bias]
    verdicts: [error]
    message: The type is not populated
    reason: the gradient rule of a depthwise conv2d fails an internal check on an empty batch

  # TVM, tinygrad and Paddle: a dilation of 0
  - &no-dilation
    backend: tvm
    versions: *tvm
    when: {op: conv, dilation: {any: 0}}
    checks: [output]
    reason: a dilation of 0 is accepted
  - <<: *no-dilation
    backend: tinygrad
    versions: tinygrad==0.14.0
    when: {dilation: {any: 0}}
    url: https://github.com/tinygrad/tinygrad/pull/14115
  - <<: *no-dilation
    backend: paddle
    versions: &paddle paddlepaddle==3.3.1
    when: {op: conv_transpose, dilation: {any: 0}}
    url: https://github.com/PaddlePaddle/Paddle/issues/64840

  # MLX: float64 is computed in float32
  - backend: mlx
    versions: &mlx mlx==0.32.5
    when: {dtype: float64, batch: {min: 1}, output: {min: 1}}
    checks: [output, grad_input, grad_kernel, second_order]
    message: within the bound of float32
    reason: float64 convolutions are computed in float32

  # MLX and Paddle: a kernel larger than the input
  - backend: mlx
    versions: *mlx
    when: &too-large {op: conv, output: {any: 0}, stride: {any: {min: 2}}}
    checks: [shape, output]
    reason: with a stride, a kernel that does not fit still gives an output of size 1
  - backend: paddle
    versions: *paddle
    when: *too-large
    checks: [shape, output]
    reason: with a stride, a kernel that does not fit still gives an output of size 1
  - backend: paddle
    versions: *paddle
    when: {op: conv, output: {any: 0}, layout: channels_last}
    checks: [shape, output]
    verdicts: [crash]
    url: https://github.com/PaddlePaddle/Paddle/issues/76955
    reason: an output of size 0 in channels last ends in SIGFPE

  # Paddle: SAME padding drops the dilation
  - backend: paddle
    versions: *paddle
    when: {op: conv, padding: same, any_axis: {dilation: {min: 2}, kernel: {min: 2}}}
    checks: [output, grad_input, grad_kernel, second_order]
    reason: with padding="SAME", the dilation is silently ignored

  # Paddle: the kernel gradient alone loses its derivative by the cotangent
  - backend: paddle
    versions: *paddle
    when: {op: conv, rank: 2, wrt: kernel}
    checks: [second_order]
    message: by cotangent
    reason: when only the kernel gradient is taken, its derivative by the cotangent is dropped

  # Paddle: second order of a transposed convolution
  - backend: paddle
    versions: *paddle
    when: {op: conv_transpose, rank: 2, wrt: [kernel, bias]}
    checks: [second_order]
    verdicts: [error]
    message: empty GradSlotMeta
    reason: differentiating only some gradients of a transposed convolution is an internal error

  # Paddle: a depthwise kernel far larger than the input
  - backend: paddle
    versions: *paddle
    when: {op: conv, depthwise: true, rank: 2, output: {max: -1}}
    checks: [shape, output]
    verdicts: [crash]
    intermittent: true
    reason: two negative output sizes pass for a positive count, and end in a segfault

  # PyTorch: a permuted kernel with one output channel
  - backend: keras-torch
    versions: torch==2.13.0
    when:
      op: conv
      rank: 2
      in_channels: {min: 2}
      out_channels: 1
      kernel: {any: {min: 2}}
      dilation: 1
      layout: [native, channels_last]
    checks: [grad_kernel]
    verdicts: [error]
    message: grad_weight must be contiguous
    # It does not show where PyTorch hands the call to oneDNN, which depends on size and processor.
    intermittent: true
    reason: PyTorch refuses its own gradient buffer for a permuted kernel with one output channel

  # torch.compile: an empty batch
  - backend: torch-compile
    versions: torch==2.13.0
    when:
      - {batch: 0, groups: 1, rank: 2}
      - {batch: 0, groups: 1, rank: 3, layout: channels_last}
    checks: [grad_kernel]
    verdicts: [error]
    message: expected size
    reason: for an empty batch, the kernel gradient's strides are not those that Inductor asserts

  # torch.compile: replicate padding
  - backend: torch-compile
    versions: torch==2.13.0
    when: {padding_mode: replicate, rank: 2, in_channels: *several}
    checks: [grad_input]
    verdicts: [error]
    message: replication_pad2d_backward
    reason: the input gradient of replicate padding has other strides than Inductor asserts

  # torch.compile: second order with a cotangent in other strides
  - backend: torch-compile
    versions: torch==2.13.0
    when:
      - {rank: 1, memory: {cotangent: sliced}}
      - {rank: 1, memory: {kernel: sliced}, layout: channels_last}
    checks: [second_order]
    verdicts: [error]
    message: a leaf Variable that requires grad is being used in an in-place operation
    reason: restriding a cotangent fails before torch.compile can say that it has no second order

  # torch.compile: forward mode through a padding mode
  - backend: torch-compile
    versions: torch==2.13.0
    when: {padding_mode: reflect}
    checks: [forward_mode]
    verdicts: [error]
    message: Cannot access storage of TensorWrapper
    reason: Inductor cannot compile torch.func.jvp of a convolution with a padding mode

  # ONNX Runtime: transposed SAME with the stride beyond the kernel
  - backend: onnxruntime
    versions: onnxruntime==1.32.0
    when: {op: conv_transpose, padding: [same, same_lower], padding_after: {any: {max: -1}}}
    checks: [shape, output]
    reason: ConvTranspose with SAME padding returns less than input × stride
