title: with XLA's rewriting to oneDNN, a bias on an output of one position ends in a segfault
description: >
  It takes float32, --xla_cpu_experimental_onednn_custom_call=true, a batch of 1 and several output
  channels, so that the output has as many elements as the bias. It shows in one dimension, and in
  two with channels first.
witness:
  backend: tensorflow-xla-onednn
  case: {out_channels: 2, input: [1], kernel: 1, bias: true}
seen: [tensorflow==2.22.0]
when: {op: conv, dtype: float32, bias: true, batch: 1, positions: 1, out_channels: {min: 2}}
applies:
  - backend: tensorflow-xla-onednn
    when: [{rank: 1}, {rank: 2, layout: channels_first}]
    checks: [shape, output]
    verdicts: [crash]
