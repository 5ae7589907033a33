format: 1
backends:
  stored:
    adapter: planted:ByBatch
    env: {PYTHONPATH: ../..}
    options: {note: kept}
    precision: tf32
    fast_algorithms: {dtype: float32, batch: {min: 16}}
  scoped: {extends: stored, scope: {rank: [1, 2], kernel: {any: {min: 2}}, dtype: {not: float64}}}
known_issues:
  - {backend: stored, versions: numpy>=1, when: {batch: 2}, verdicts: [crash], intermittent: true, reason: planted}
