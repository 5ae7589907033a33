# Written by conv-conformance repro
format: 1
cases:
- name: kernel-too-large-with-a-stride
  description: with a stride, a kernel that does not fit still gives an output of size 1
  input: [1]
  kernel: 2
  stride: 2
