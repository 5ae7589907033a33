"""One row of the table reaches every user of features."""

import itertools

from harness import ORDINARY, make_case, offer_of

from conformance.generation.choices import CHOICES
from conformance.generation.selection import hunted_cases
from conformance.model.conv import NEIGHBOURS
from conformance.report.separation import separation, traits
from conformance.spec.conditions import read_condition
from conformance.spec.features import FEATURES, Feature, heat_rows


def hunted(scope, count):
    return list(itertools.islice(hunted_cases(offer_of(scope), 0), count))


def test_a_new_feature_takes_one_row(monkeypatch):
    row = Feature("seed", lambda case: case.seed, rows={"lucky": lambda n: n == 7})
    monkeypatch.setitem(FEATURES, "seed", row)
    usual = [make_case(**ORDINARY | {"input": [7, 6 + n]}) for n in range(200)]
    lucky = [make_case(**ORDINARY | {"input": [7, 300 + n]}, seed=7) for n in range(3)]
    assert list(filter(read_condition({"seed": 7}).holds, usual + lucky)) == lucky
    assert "lucky" in heat_rows()
    assert separation(*(list(map(traits, cases)) for cases in (lucky, usual))).words == ("lucky",)


def test_a_condition_can_name_magnitude_and_after():
    plain, other = make_case(**ORDINARY), make_case(**ORDINARY, after={"batch": 1})
    for condition in map(read_condition, [{"after": True}, {"magnitude": True}]):
        assert (condition.holds(plain), condition.holds(other)) == (False, True)


def test_hunt_varies_every_key_that_is_chosen_freely():
    offers = [
        offer_of(scope, neighbours=NEIGHBOURS)
        for scope in ({}, {"padding": "causal", "rank": 1, "stride": 1})
    ]
    offers.append(offer_of({"split": {"not": "none"}}))
    cases = [case for offer in offers for case in itertools.islice(hunted_cases(offer, 0), 150)]
    for feature in (FEATURES[choice.name] for choice in CHOICES if choice.chance):
        assert len({str(feature.of(case)) for case in cases}) > 1, feature.name


def test_hunt_comes_to_empty_requests_in_its_second_round():
    cases = hunted({"rank": 1, "kernel": 3, "groups": 1, "dtype": "float32"}, 600)
    assert any(case.empty for case in cases) and any(case.conv.batch == 0 for case in cases)
