"""The default cases catch every planted mistake, and clear a correct adapter."""

import functools

import mutants  # noqa: F401
import other_mutants  # noqa: F401
import pytest
from harness import ROOT, failing, selected, try_case
from mistakes import MUTANTS
from reference import Reference

from conformance.config.offer import Offer
from conformance.generation.bundled import bundled_files, load
from conformance.model.conv import NEIGHBOURS
from conformance.running.trials.answers import solve
from conformance.spec.conditions import read_condition

# What a plain adapter offers.
PLAIN = Offer(interface=read_condition({"autocast": "none"}))
solved = functools.cache(solve)


@pytest.fixture(scope="module")
def cases():
    yield sorted(selected(PLAIN), key=lambda case: case.multiplications)
    solved.cache_clear()


@pytest.fixture(scope="module")
def full_set():
    return [case for path in bundled_files() for case in load(path).cases]


def test_the_correct_adapter_passes_the_default_cases(cases):
    trials = (try_case(Reference(), case, solution=solved(case)) for case in cases)
    assert {trial.case.name: failing(trial) for trial in trials if trial.verdict != "pass"} == {}


def is_caught(name, cases):
    adapter = MUTANTS[name]()
    # An exception would only show that the mutant is badly written, so it takes a `fail`.
    # For the same reason, only the mutant that skips a check is shown invalid requests.
    return any(
        try_case(adapter, case, solution=solved(case)).verdict == "fail"
        for case in cases
        if (case.expect != "rejected" or name.endswith("unchecked")) and adapter.where(case.conv)
    )


@pytest.mark.parametrize("name", MUTANTS)
def test_the_default_cases_catch(name, cases):
    assert is_caught(name, cases)


def test_the_size_of_the_collection(full_set):
    cases = selected(Offer(neighbours=NEIGHBOURS))
    assert len(cases) <= 1150
    assert sum(c.multiplications * c.repeat for case in cases for c in (case, *case.after)) < 275e6
    # Two faults may have the same witness.
    own = [case.id for case in cases if "known_issues" not in case.origin.file]
    assert len(set(own)) == len(own)
    assert len({case.id for case in full_set}) >= 10_000


def test_every_released_default_case_keeps_its_id(full_set):
    released = (ROOT / "tests/stored/format-1/default-ids.txt").read_text().split()
    assert len(released) == 727
    assert set(released) <= {case.id for case in full_set}


def test_every_case_says_what_it_targets(cases):
    own = [case for case in cases if "known_issues" not in case.origin.file]
    assert [case.name for case in own if not case.origin.description] == []


@pytest.mark.parametrize("selection", ["cases", "full_set"])
def test_every_request_that_must_be_refused_has_a_valid_twin(selection, request):
    cases = request.getfixturevalue(selection)

    def family(case):
        return case.origin.file, case.conv.transposed, case.conv.input, case.conv.kernel

    valid = {family(case) for case in cases if not case.may_be_refused}
    rejected = [case for case in cases if case.expect == "rejected"]
    rejected = [case for case in rejected if "known_issues" not in case.origin.file]
    assert len(rejected) >= 10
    assert [case.name for case in rejected if family(case) not in valid] == []


def test_the_quick_cases_catch_most_mistakes():
    quick = sorted(selected(PLAIN, "quick"), key=lambda case: case.multiplications)
    assert len(quick) == 150
    assert sum(case.multiplications for case in quick) < 50e6
    assert sum(is_caught(name, quick) for name in MUTANTS) >= 0.8 * len(MUTANTS)
