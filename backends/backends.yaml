# The built-in backends. `modules` tells whether one is installed, `packages` how to get it.
backends:
  torch:
    adapter: conformance.backends.torch.adapter:TorchAdapter
    # Idle OpenMP threads otherwise spin on the cores that the oracle and other workers need.
    env: {OMP_WAIT_POLICY: passive}
    modules: [torch]
    packages: [torch]
    neighbours: &fused [activation, residual, batch_norm, separate_padding]
    interface:
      - &symmetric {padding: {min: 0}, symmetric_padding: true}
      - &same {padding: same, stride: 1, op: conv}
  torch-no-onednn:
    extends: torch
    options: {onednn: false}
  torch-grad-ops:
    extends: torch
    adapter: conformance.backends.torch.grad_ops:TorchGradOpsAdapter
    interface: {<<: *symmetric, op: conv, padding_mode: zeros, autocast: none}
  torch-compile:
    extends: torch
    adapter: conformance.backends.torch.compiled:TorchCompileAdapter
    neighbours: *fused
  torch-compile-dynamic:
    extends: torch
    adapter: conformance.backends.torch.compiled:TorchDynamicAdapter
  torch-onnx:
    extends: torch
    adapter: conformance.backends.torch.exported:TorchOnnxAdapter
    interface: [{<<: *symmetric, autocast: none}, {<<: *same, autocast: none}]
    modules: [torch, onnx, onnxscript, onnxruntime]
    packages: [torch, onnx, onnxscript, onnxruntime]
  torch-split:
    extends: torch
    ranks: true
    env: {OMP_NUM_THREADS: "1"}
    neighbours: []
    scope: &split {split: {not: none}, dtype: [float32, float64], padding_mode: zeros,
                   autocast: none}
    implemented: {layout: native, kernel_layout: native}
  torch-cuda:
    extends: torch
    options: {device: cuda, tf32: false}
    # Without it, cuBLAS cannot be asked for equal bits.
    env: {CUBLAS_WORKSPACE_CONFIG: ":4096:8"}
    fast_algorithms: {dtype: [float32, float16]}
  torch-cuda-benchmark:
    extends: torch-cuda
    options: {benchmark: true}
  torch-cuda-no-cudnn:
    extends: torch-cuda
    options: {cudnn: false}
    fast_algorithms: false
  torch-compile-cuda:
    extends: torch-cuda
    adapter: conformance.backends.torch.compiled:TorchCompileAdapter
    neighbours: *fused

  tensorflow:
    adapter: conformance.backends.tensorflow.adapter:TensorFlowAdapter
    neighbours: *fused
    # The switch's default depends on the processor, so it is always set.
    env: {TF_ENABLE_ONEDNN_OPTS: "0"}
    modules: [tensorflow]
    packages:
      - tensorflow-cpu; platform_machine in "x86_64 AMD64"
      - tensorflow; platform_machine not in "x86_64 AMD64"
    interface:
      - &dense {padding_mode: zeros, memory: contiguous, autocast: none, padding: [valid, same]}
      - {<<: *dense, rank: 2, padding: {min: 0}}
    implemented: &eigen-kernels
      - &eigen {layout: {not: channels_first}, dilation: 1, groups: 1}
      - &eigen-depthwise {<<: *eigen, groups: depthwise, op: conv, rank: 2, square_stride: true}
      # Without a gradient of the input or the kernel, it also has groups and a dilation.
      - &eigen-forward {layout: {not: channels_first}, op: conv, rank: [1, 2], wrt: bias,
                        depthwise: false}
  tensorflow-onednn:
    extends: tensorflow
    env: {TF_ENABLE_ONEDNN_OPTS: "1"}
    not_on: [darwin]
    implemented:
      - *eigen
      - *eigen-depthwise
      - {dtype: float32, groups: 1}
      - {dtype: float32, groups: depthwise, op: conv, rank: 2, square_stride: true, dilation: 1}
      - *eigen-forward
  tensorflow-xla:
    extends: tensorflow
    adapter: conformance.backends.tensorflow.variants:TensorFlowXlaAdapter
    neighbours: *fused
  tensorflow-xla-onednn:
    extends: tensorflow-xla
    # XLA's optional pass that rewrites a convolution and its neighbours into a call of oneDNN.
    env: {XLA_FLAGS: --xla_cpu_experimental_onednn_custom_call=true}
    not_on: [darwin]
  tensorflow-convolution:
    extends: tensorflow
    adapter: conformance.backends.tensorflow.variants:TensorFlowConvolutionAdapter
    interface: *dense
    # It makes a dilation out of other ops.
    implemented: {layout: {not: channels_first}, groups: 1}
  tensorflow-raw-ops:
    extends: tensorflow
    adapter: conformance.backends.tensorflow.variants:TensorFlowRawOpsAdapter
    interface: [{<<: *dense, rank: 3}, {<<: *dense, rank: 2, padding: {min: 0}}]
    implemented: *eigen-kernels

  # jaxlib 0.10 has XLA's switches for oneDNN too, but they do not change what it compiles.
  jax:
    adapter: conformance.backends.jax.adapter:JaxAdapter
    neighbours: *fused
    modules: [jax, jaxlib]
    packages: [jax]
    interface: &plain {padding_mode: zeros, memory: contiguous, autocast: none}
  jax-split:
    extends: jax
    env: {XLA_FLAGS: --xla_force_host_platform_device_count=8}
    neighbours: []
    scope: *split
  jax-cuda:
    extends: jax
    options: {device: cuda}
    # "highest" turns TF32 off.
    env: {JAX_DEFAULT_MATMUL_PRECISION: highest, XLA_PYTHON_CLIENT_PREALLOCATE: "false"}
    fast_algorithms: {dtype: [float32, float16]}
    packages: ["jax[cuda13]"]

  keras-tensorflow:
    adapter: conformance.backends.keras.adapter:KerasAdapter
    neighbours: *fused
    env: {KERAS_BACKEND: tensorflow, TF_ENABLE_ONEDNN_OPTS: "0"}
    modules: [keras, tensorflow]
    packages:
      - keras
      - tensorflow-cpu; platform_machine in "x86_64 AMD64"
      - tensorflow; platform_machine not in "x86_64 AMD64"
    interface: &keras
      - {padding_mode: zeros, memory: contiguous, op: conv, padding: [valid, same]}
      - {padding_mode: zeros, memory: contiguous, op: conv, padding: causal, rank: 1}
      - {padding_mode: zeros, memory: contiguous, groups: 1, padding: [valid, same]}
  keras-tensorflow-onednn:
    extends: keras-tensorflow
    env: {TF_ENABLE_ONEDNN_OPTS: "1"}
    not_on: [darwin]
  keras-jax:
    adapter: conformance.backends.keras.adapter:KerasAdapter
    neighbours: *fused
    # Without explicit_x64, Keras computes float64 in float32 on JAX and PyTorch, as it documents.
    env: {KERAS_BACKEND: jax, KERAS_X64_MODE: explicit_x64}
    modules: [keras, jax, jaxlib]
    packages: [keras, jax]
    interface: *keras
  keras-torch:
    adapter: conformance.backends.keras.adapter:KerasAdapter
    neighbours: *fused
    env:
      KERAS_BACKEND: torch
      KERAS_TORCH_DEVICE: cpu
      KERAS_X64_MODE: explicit_x64
      OMP_WAIT_POLICY: passive
    modules: [keras, torch]
    packages: [keras, torch]
    interface: *keras

  tvm:
    adapter: conformance.backends.tvm_adapter:TvmAdapter
    interface: *plain
    modules: [tvm]
    packages: [apache-tvm, ml_dtypes]
  mlx:
    adapter: conformance.backends.mlx_adapter:MlxAdapter
    interface: {padding_mode: zeros, autocast: none, layout: {not: channels_first}}
    modules: [mlx]
    packages:
      - mlx[cpu]; sys_platform == "linux"
      - mlx; sys_platform != "linux"
  paddle:
    adapter: conformance.backends.paddle_adapter:PaddleAdapter
    interface: {autocast: none, padding: {min: 0}}
    implemented: {dtype: [float32, float64]}
    modules: [paddle]
    packages: [paddlepaddle]
  tinygrad:
    adapter: conformance.backends.tinygrad_adapter:TinygradAdapter
    interface: {padding_mode: zeros, autocast: none, layout: {not: channels_last}}
    modules: [tinygrad]
    packages: [tinygrad]
  onnxruntime:
    adapter: conformance.backends.onnx.adapter:OnnxRuntimeAdapter
    interface: &onnx {<<: *plain, layout: {not: channels_last}}
    implemented: &onnx-kernels {dtype: [float32, float16]}
    neighbours: *fused
    modules: [onnx, onnxruntime]
    packages: [onnx, onnxruntime]
  onnxscript:
    adapter: conformance.backends.onnx.variants:OnnxScriptAdapter
    interface: *onnx
    implemented: *onnx-kernels
    neighbours: *fused
    modules: [onnx, onnxruntime, onnxscript]
    packages: [onnx, onnxruntime, onnxscript]
  onnxruntime-causal:
    extends: onnxruntime
    adapter: conformance.backends.onnx.variants:CausalOnnxAdapter
    interface: {}
    neighbours: [activation, state, final_state, sequences]
    scope:
      - &onnx-causal
        <<: &causal {op: conv, rank: 1, padding: causal, padding_mode: zeros, stride: 1, expect: none,
                     in_channels_per_group: 1, out_channels_per_group: 1, batch: {min: 1},
                     kernel_layout: native, autocast: none, activation: [none, silu]}
        memory: contiguous
        sequences: false
        dtype: float32
      - {<<: *onnx-causal, sequences: true, batch: 1, dtype: [float32, float16]}

  fla:
    adapter: conformance.backends.torch.fla:FlaAdapter
    env: {OMP_WAIT_POLICY: passive}
    modules: [fla, torch, triton]
    packages: [fla-core, torch, triton]
    neighbours: [activation, residual, state, final_state, sequences]
    scope:
      - &fla {<<: *causal, kernel: {min: 2, max: 4}, dilation: 1, dtype: {not: float64},
              residual: [none, after], sequences: false}
      - {<<: *fla, sequences: true, batch: 1}

  onednn:
    adapter: conformance.backends.c.onednn:OneDnnAdapter
    interface: *plain
    neighbours: [activation, residual]
    env: {OMP_WAIT_POLICY: passive}
  tfjs:
    command: [node, tfjs_adapter.mjs]
    interface: {<<: *plain, dtype: float32}
  tfjs-wasm:
    extends: tfjs
    options: {backend: wasm}
