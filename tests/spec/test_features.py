"""One row of the table reaches every user of features."""

import itertools

from harness import ORDINARY, make_case

from conformance.generation.generator import random_cases
from conformance.generation.quick import quick
from conformance.report.separation import separation, traits
from conformance.spec.conditions import read_condition
from conformance.spec.features import FEATURES, Feature, heat_rows


def hunted(scope, count):
    return list(itertools.islice(random_cases(read_condition(scope), 0), count))


def test_a_new_feature_takes_one_row(monkeypatch):
    row = Feature("seed", lambda case: case.seed, tries=(0, 7), rows={"lucky": lambda n: n == 7})
    monkeypatch.setitem(FEATURES, "seed", row)
    usual = [make_case(**ORDINARY | {"input": [7, 6 + n]}) for n in range(200)]
    lucky = [make_case(**ORDINARY | {"input": [7, 300 + n]}, seed=7) for n in range(3)]
    assert list(filter(read_condition({"seed": 7}).holds, usual + lucky)) == lucky
    assert {case.seed for case in hunted({}, 30)} == {0, 7}
    assert set(quick((*usual, *lucky))) & set(lucky)
    assert "lucky" in heat_rows()
    assert separation(*(list(map(traits, cases)) for cases in (lucky, usual))).words == ("lucky",)


def test_a_condition_can_name_magnitude_and_after():
    plain, other = make_case(**ORDINARY), make_case(**ORDINARY, after={"batch": 1})
    for condition in map(read_condition, [{"after": True}, {"magnitude": True}]):
        assert (condition.holds(plain), condition.holds(other)) == (False, True)


def test_hunt_tries_every_key_that_has_a_row():
    cases = hunted({}, 600) + hunted({"rank": 1, "padding": "causal", "stride": 1}, 100)
    for feature in FEATURES.values():
        assert not feature.tries or len({feature.kind_of(case) for case in cases}) > 1, feature.name
    assert any(case.conv.autocast for case in cases)
    assert any(case.empty for case in cases) and any(case.conv.batch == 0 for case in cases)
