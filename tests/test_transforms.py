"""Convolutions under vmap."""

from dataclasses import replace

import pytest
from harness import BUILT_IN, ORDINARY, TESTS, failing, make_case, needs

from conformance.checks.registry import REGISTRY
from conformance.running.runner import Runner, Settings
from conformance.spec.conditions import read_condition


def attempt(adapter, case, **changes):
    backend = replace(BUILT_IN.backend(f"{TESTS / 'batching_rules.py'}:{adapter}"), **changes)
    with Runner(backend, (), Settings()) as runner:
        return runner.attempt(case)


@needs("torch")
@pytest.mark.parametrize(("wrong", "failed"), [(False, set()), (True, {"per_sample"})])
def test_a_wrong_batching_rule_fails_per_sample_and_nothing_else(wrong, failed):
    case = make_case(**ORDINARY, bias=True, checks=list(REGISTRY))
    assert failing(attempt("WithRule", case, options={"wrong": wrong})) == failed


@needs("torch")
def test_an_op_without_a_batching_rule_is_skipped_even_inside_its_scope():
    case = make_case(**ORDINARY, checks=["grad_input", "per_sample"])
    checks = attempt("WithoutRule", case, scope=read_condition({})).checks
    assert (checks["grad_input"].verdict, checks["per_sample"].verdict) == ("pass", "unsupported")
