# Written by conv-conformance repro
format: 1
cases:
- name: onednn-pointwise-huge-plane
  description: oneDNN cannot generate a strided 1×1 kernel for a plane of over 2^25 positions
  in_channels: 32
  out_channels: 2
  input: [5900, 5900]
  kernel: 1
  stride: 2
  wrt: []
  data: [separable]
