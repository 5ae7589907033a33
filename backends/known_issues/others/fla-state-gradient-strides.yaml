title: fla's gradient of the initial state is wrong if the cotangent is not dense
url: https://github.com/fla-org/flash-linear-attention/issues/1138
description: >
  Its kernel ignores the cotangent's stride along the channels, and reads the saved output with the
  cotangent's strides. Seen under Triton's interpreter.
witness:
  backend: fla
  case: {in_channels: 2, groups: depthwise, kernel: 4, padding: causal, input: 5, state: true,
         memory: {cotangent: transposed}}
seen: [fla-core==0.4.2]
fixed: [fla-core==0.6.0]
device: any
applies:
  - backend: fla
    when:
      - {state: true, memory: {cotangent: [sliced, transposed, broadcast, channel_slice]}}
      - {state: true, layout: channels_first}
    checks: [grad_state]
