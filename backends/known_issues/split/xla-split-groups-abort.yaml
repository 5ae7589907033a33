title: XLA aborts on a grouped convolution whose channels are split unevenly
description: >
  With 8 channels in 2 groups over 3 devices, a check in convolution_handler.cc fails. With 3
  depthwise channels over 2 devices, the compiled code corrupts the heap.
witness:
  backend: jax-split
  case: {in_channels: 8, out_channels: 8, groups: 2, input: [1, 21], kernel: [1, 4],
         split: out_channels, devices: 3}
seen: [jaxlib==0.10.2]
intermittent: true
applies:
  - backend: [jax, jax-split]
    when: {split: {any: [in_channels, out_channels]}, groups: {min: 2}, uneven_parts: true}
    verdicts: [crash]
