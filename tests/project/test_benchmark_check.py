"""The rule by which the benchmark fails. No test is timed."""

import json
import runpy

from harness import ROOT


def test_a_ratio_fails_when_it_is_a_fifth_worse_or_has_no_record():
    ratios = runpy.run_path(str(ROOT / "benchmarks/ratios.py"))
    found = ratios["complaints"]({"a": 1.19, "b": 1.21, "c": 0.1}, {"a": 1, "b": 1})
    assert [line[0] for line in found] == ["b", "c"]
    assert "the default run against its bare calls" in json.loads(ratios["RECORDED"].read_text())
