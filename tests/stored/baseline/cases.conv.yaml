cases:
  - {name: "it's", input: [7, 6], kernel: [3, 2], matrix: {batch: [1, 5, 7, 10]}}
  - {name: mixed, input: [7, 6], kernel: 2, autocast: float16}
