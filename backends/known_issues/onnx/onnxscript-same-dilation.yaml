title: onnxscript's optimiser turns SAME padding into amounts that forget the dilation
description: >
  It replaces auto_pad by explicit pads that are computed from the kernel's size, and not from its
  span. The witness's output shrinks from 8×8 to 6×6, and a smaller input is refused.
witness: {backend: onnxscript, case: {input: [8, 8], kernel: 3, dilation: 2, padding: same}}
seen: [onnxscript==0.7.2]
when: {op: conv, padding: [same, same_lower], any_axis: {dilation: {min: 2}, kernel: {min: 2}}}
applies:
  - {backend: onnxscript, checks: [shape, output]}
  - {backend: onnxscript, checks: [shape, output], verdicts: [error], message: Invalid input shape}
  - {backend: onnxscript, when: {residual: [before, after]}, checks: [shape, output],
     verdicts: [error], message: Attempting to broadcast an axis}
