title: DTensor convolves each rank's part of a spatial axis alone, and labels the result as whole
url: https://github.com/pytorch/pytorch/issues/191926
description: >
  With x = [1, 2, 3, 4] split by width, w = [1, 2] and a stride of 2, the output is [5] for [5, 11],
  and the kernel gradient [1, 2] for [4, 6]. Where a window crosses a seam, the values are wrong, or
  a rank raises an error about the sizes of its own part.
witness:
  backend: torch-split
  case: {input: [1, 4], kernel: [1, 2], stride: [1, 2], split: width}
seen: [torch==2.13.0]
applies:
  - backend: torch-split
    when: {split_in_space: true}
    verdicts: [fail, error]
