cases:
  - name: kernel-larger-than-input
    description: With oneDNN, Keras's Conv2D(1, 3) returned garbage in the input's own shape.
    source: https://github.com/tensorflow/tensorflow/issues/64396
    reported: {backend: keras-tensorflow-onednn, versions: [tensorflow-cpu==2.16.1, keras==3.1.1]}
    input_shape: [1, 2, 2, 1]
    layout: NHWC
    kernel: 3
    wrt: []
