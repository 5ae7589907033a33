title: DTensor convolves each rank's channels alone, and labels the result as whole
url: https://github.com/pytorch/pytorch/pull/186129
description: >
  Split by output channel, each rank holds its own channels of an output that is said to be
  replicated, and its own part of the input gradient. Split by input channel, the output is not
  summed. With groups, a rank raises an error about the sizes of its own part.
witness:
  backend: torch-split
  case: {input: [3], out_channels: 2, kernel: 2, split: out_channels}
seen: [torch==2.13.0]
applies:
  - backend: torch-split
    when: {split: {any: [in_channels, out_channels]}}
    verdicts: [fail, error]
