# Written by conv-conformance repro
format: 1
cases:
- name: torch-compile-restrided-cotangent
  description: restriding a cotangent fails before torch.compile can say that it has no second order
  in_channels: 2
  out_channels: 3
  input: [5]
  kernel: 2
  memory: {cotangent: sliced}
  checks: [second_order]
