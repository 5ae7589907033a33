name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
        env:
          - torch-oldest
          - torch-pinned
          - torch-newest
          - torch-arm-neon
          - torch-arm-sve128
          - torch-arm-sve256
          - torch-arm-sve512
          - tensorflow-oldest
          - tensorflow-pinned
          - tensorflow-newest
          - tensorflow-prerelease
          - jax-oldest
          - jax-pinned
          - jax-newest
          - keras-oldest
          - keras-pinned
          - keras-newest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install -c constraints.txt tox
      - if: contains(matrix.env, 'arm')
        run: sudo apt-get update && sudo apt-get install -y qemu-user
      - name: Set up
        run: tox -e "${{ matrix.env }}" --notest
      - name: Run the cases
        # Failures are judged in the merge, against the nights before.
        continue-on-error: true
        run: tox -e "${{ matrix.env }}" -- --shard "${{ matrix.shard }}/2"
      - uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.env }}-${{ matrix.shard }}
          path: reports/latest/${{ matrix.env }}/results.jsonl
          if-no-files-found: error

  further:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        env: [slow, layers, benchmark]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install -c constraints.txt tox
      - run: tox -e "${{ matrix.env }}"

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install -c constraints.txt .
      - uses: actions/download-artifact@v4
        with: {pattern: results-*, path: shards}
      - name: Fetch the history
        uses: actions/cache/restore@v4
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - name: Merge and compare
        run: |
          conv-conformance report shards --out report --history history || status=$?
          cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - name: Keep the history
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: report}
