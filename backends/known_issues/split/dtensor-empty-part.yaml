title: with fewer samples than ranks, DTensor labels each rank's part of the output as whole
description: It falls back to a replicated output, but does not gather the input first.
witness:
  backend: torch-split
  case: {batch: 2, input: [3], kernel: 1, split: batch, devices: 4}
seen: [torch==2.13.0]
applies:
  - backend: torch-split
    when: [{split: batch, batch: 1}, {split: batch, batch: 2, devices: {min: 3}},
           {split: batch, batch: 3, devices: {min: 4}}]
    checks: [shape, output]
    message: does not have the size that its placement says
