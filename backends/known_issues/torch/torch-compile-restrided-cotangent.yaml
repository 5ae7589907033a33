title: restriding a cotangent fails before torch.compile can say that it has no second order
description: >
  When the cotangent's strides are not the output's, it raises an error about an in-place
  operation, where other cases say that double backward is unsupported.
witness:
  backend: torch-compile
  case: {in_channels: 2, out_channels: 3, input: [5], kernel: 2, memory: {cotangent: sliced},
         checks: [second_order]}
seen: [torch==2.13.0]
applies:
  - backend: torch-compile
    when:
      - {memory: {cotangent: [offset, channel_slice, sliced, transposed, broadcast]}}
      - {layout: channels_last}
    checks: [second_order]
    verdicts: [error]
    message: a leaf Variable that requires grad is being used in an in-place operation
