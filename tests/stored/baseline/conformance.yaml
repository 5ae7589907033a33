backends:
  mine: {adapter: "../../planted.py:ByBatch"}
  forward: {adapter: "../../planted.py:ForwardOnly"}
