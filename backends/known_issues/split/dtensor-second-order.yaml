title: split by batch, DTensor's second derivatives raise or lack their sum
url: https://github.com/pytorch/pytorch/issues/159959
description: >
  The backward pass of the backward pass runs convolutions in which the batch is the axis that is
  summed over. DTensor raises there, or gives one rank's part of the derivative by the kernel.
witness:
  backend: torch-split
  case: {op: conv_transpose, batch: 2, input: [3], kernel: 2, split: batch, checks: [second_order]}
seen: [torch==2.13.0]
applies:
  - {backend: torch-split, when: {split: batch}, checks: [second_order], verdicts: [fail, error]}
