title: TVM's gradient rule for conv2d leaves the dilation out
description: >
  The rule computes its output padding from the undilated kernel. So dx has the wrong shape or,
  with a smaller stride, the rule refuses its own result.
witness: {backend: tvm, case: {input: [2, 3], kernel: [1, 2], stride: [1, 2], dilation: [1, 2]}}
seen: [apache-tvm==0.27.0.post1]
applies:
  - backend: tvm
    when: &dilated {op: conv, rank: 2, any_axis: {dilation: {min: 2}, kernel: {min: 2}}}
    verdicts: [error]
    message: expects the output padding less than the strides
  - {backend: tvm, when: *dilated, checks: [grad_input], message: has the shape}
