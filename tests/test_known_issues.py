"""The records in backends/known_issues/, and what a record does to a run."""

import dataclasses
import re

import pytest
from harness import BUILT_IN, ORDINARY, ROOT, make_case, python

from conformance.judging.records import CheckRecord
from conformance.running.known_issue_matcher import KnownIssueMatcher
from conformance.running.processes.executor import About
from conformance.spec.known_issues import RECORDS, built_in_records, read_record
from conformance.spec.loader import load

RECORD = """
title: planted
description: A fault.
witness: {backend: torch, case: {input: [3], kernel: 2}}
seen: [torch==2.5.0]
fixed: [torch==2.9.0]
applies: [{backend: torch, when: {kernel: {max: 3}}, checks: [grad_kernel]}]
"""


@pytest.fixture
def record(tmp_path):
    (tmp_path / "planted.yaml").write_text(RECORD)
    return read_record(tmp_path / "planted.yaml")


def matcher(record, backend="torch", version="2.5.0", **about):
    about = About(versions={"torch": version}, **about)
    return KnownIssueMatcher([record], BUILT_IN.backend(backend), about, ())


def verdict(word):
    return {"grad_kernel": CheckRecord(verdict=word)}


@pytest.mark.parametrize(
    ("version", "device", "holds"),
    [
        ("2.4.1", "cpu", False),
        ("2.5.0+cpu", "cpu", True),
        ("2.8.0", "cpu", True),
        ("2.9.0", "cpu", False),
        ("2.8.0", "cuda:0", False),
    ],
)
def test_a_record_holds_from_the_release_that_showed_it_until_its_fix(
    record, version, device, holds
):
    found = matcher(record, version=version, device=device)
    assert bool(found.apply(make_case(**ORDINARY), verdict("fail")).checks) == holds


def test_only_the_witness_makes_a_record_stale(record):
    assert not matcher(record).apply(make_case(**ORDINARY), verdict("pass")).disproved
    assert matcher(record).apply(record.witness, verdict("pass")).disproved == [record]
    unsteady = dataclasses.replace(record, intermittent=True)
    assert not matcher(unsteady).apply(record.witness, verdict("pass")).disproved


def test_a_users_adapter_is_not_excused_but_told(record):
    found = matcher(record, "mine:Adapter", underneath=["torch"])
    excused = found.apply(make_case(**ORDINARY), verdict("fail"))
    assert (excused.checks, excused.resembled) == (set(), [record])


@pytest.mark.parametrize("record", built_in_records(), ids=lambda record: record.id)
def test_a_record_is_short_and_covers_its_witness(record):
    text = (RECORDS / f"{record.id}.yaml").read_text()
    assert len(text.splitlines()) <= 45
    assert "<<" not in text
    assert any(
        rule.names([record.witness_backend]) and rule.when.holds(record.witness)
        for rule in record.rules
    )
    for rule in record.rules:
        for pattern in rule.backends:
            assert dataclasses.replace(rule, backends=[pattern]).names(BUILT_IN.backends)
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", str(release)) for release in record.versions)


def test_no_record_excuses_a_wrong_value_in_a_layer_of_a_real_model():
    layers = [case for path in ROOT.glob("cases/models/*.yaml") for case in load(path).cases]
    rules = [(r.id, rule) for r in built_in_records() for rule in r.rules if not rule.message]
    rules = [(name, rule) for name, rule in rules if "fail" in rule.verdicts]
    assert len(layers) > 100
    # These two are wrong on nearly every 3-D convolution, so on those of the models too.
    wrong = {"tfjs-wasm-3d-input-gradient", "tfjs-wasm-3d-kernel-gradient"}
    assert {n for n, rule in rules for c in layers if rule.when.holds(c)} == wrong


def test_each_finding_with_no_upstream_report_has_one_ready():
    ready = {path.parent.name for path in ROOT.glob("reports/unfiled/*/repro.*")}
    assert ready == {record.id for record in built_in_records() if not record.url}


def test_the_findings_are_those_of_the_records():
    written = python(ROOT / "reports/findings.py", cwd=ROOT).stdout
    assert written == (ROOT / "reports/FINDINGS.md").read_text()
