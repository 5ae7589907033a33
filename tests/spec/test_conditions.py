"""What the conditions of scopes and known issues hold for."""

import pytest
import yaml
from harness import make_case

from conformance.config.known_issues import read_entry
from conformance.spec.conditions import read_condition
from conformance.spec.problems import Problem

# Its output is 3×9.
CASE = make_case(
    batch=2, in_channels=5, out_channels=7, input=[8, 7], kernel=[3, 2], stride=[2, 1],
    padding=[[-2, 1], [3, 0]],
)  # fmt: skip


@pytest.mark.parametrize(
    ("true", "false"),
    [
        ("kernel: {min: 2}", "kernel: 2"),
        ("kernel: {any: 2}", "kernel: {any: 1}"),
        ("kernel: [[3, 2]]", "kernel: [[2, 3]]"),
        ("dtype: {not: float64}", "dtype: {not: fp32}"),
        ("any_axis: {kernel: 3, stride: 2}", "any_axis: {kernel: 2, stride: 2}"),
        ("padding: [[-2, 1], [3, 0]]", "padding: [[1, -2], [3, 0]]"),
        ("padding: [[[-2, 1], [3, 0]]]", "padding: [[-2, 3]]"),
        ("padding: [[-2, 1, 3, 0]]", "padding: [[-2, 1]]"),
        ("overhang_before: [[-4, 2]]", "overhang_after: [[-4, 2]]"),
        ("overhang: [[-5, 1]]", "overhang: {min: 0}"),
        ("slack: [[1, -3]]", "slack: {min: 0}"),
        ("terms: {output: 30, input: 42, kernel: 54, bias: 0}", "terms: {output: {min: 31}}"),
        ("terms: {any: {min: 54}}", "terms: {min: 30}"),
        ("memory: {input: contiguous}", "memory: {kernel: sliced}"),
    ],
)
def test_a_condition_tells_a_case_from_its_neighbour(true, false):
    assert [read_condition(yaml.safe_load(t)).holds(CASE) for t in (true, false)] == [True, False]


def test_an_unknown_role_is_named():
    with pytest.raises(Problem, match="did you mean 'kernel'"):
        read_condition({"terms": {"kernal": 3}})


@pytest.mark.parametrize(
    "typo",
    [
        "layout: [native, NHCW]",
        "layout: {not: natve}",
        "kernel_layout: {not: natve}",
        "kernel_layout: OIWH",
        "batch: {min: 3, max: 2}",
    ],
)
def test_a_condition_that_can_never_mean_anything_is_refused(typo):
    with pytest.raises(Problem):
        read_condition(yaml.safe_load(typo))


@pytest.mark.parametrize("flag", ["avx512", "avx-512f", "amx", "sse4.2"])
def test_a_misspelt_processor_flag_is_refused(flag):
    with pytest.raises(Problem, match="did you mean"):
        read_entry({"backend": "torch", "reason": "r", "cpu_without": flag})


def test_a_processor_that_tells_no_flags_may_be_any_of_its_architecture():
    (rule,) = read_entry({"backend": "torch", "reason": "r", "cpu": "avx2"}).rules
    assert rule.fits((), "AMD64") and not rule.fits((), "arm64")
