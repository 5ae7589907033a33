"""Every scope that holds a case gets cases, and only a proof calls a scope empty."""

import pytest
from harness import offer_of as plain_offer_of
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from conformance.errors import GaveUp, InputError
from conformance.generation.selection import fitted_cases, require_cases
from conformance.generation.solver import regions_of
from conformance.model.conv import NEIGHBOURS
from conformance.spec.conditions import read_scope
from conformance.spec.features import FEATURES
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve


def offer_of(scope):
    return plain_offer_of(scope, neighbours=NEIGHBOURS)


@pytest.mark.parametrize(
    "scope",
    [
        {"in_channels": 256, "in_channels_per_group": 8},
        {"rank": 2, "input": 224, "output": 14, "padding": 0},
        {"rank": 1, "kernel": 3, "span": 17},
        {"rank": 2, "taps": 49, "kernel": {"min": 2, "max": 9}},
        {"data": "ones"},
    ],
    ids=str,
)
def test_a_scope_that_takes_arithmetic_gets_its_cases(scope):
    cases = fitted_cases(offer_of(scope), "quick")
    assert len({case.id for case in cases if read_scope(scope).holds(case)}) >= 142


@pytest.mark.parametrize(
    ("scope", "conflict"),
    [
        ({"rank": 2, "groups": 3, "in_channels": 4}, "{groups: 3} with {in_channels: 4}"),
        ({"kernel": 3, "dtype": "float32", "span": 4}, "{kernel: 3} with {span: 4}"),
        ({"rank": 2, "taps": 7, "kernel": {"min": 2}}, "{rank: 2} with {taps: 7} with {kernel"),
        ({"dtype": "float64", "autocast": "float16"}, "{dtype: float64} with {autocast: float16}"),
        ({"state": True, "stride": 2}, "{state: true} with {stride: 2}"),
    ],
    ids=str,
)
def test_an_empty_scope_is_the_users_error_and_names_its_conflict(scope, conflict):
    with pytest.raises(InputError, match="the scope is empty") as raised:
        require_cases(offer_of(scope))
    assert conflict in str(raised.value) and not isinstance(raised.value, GaveUp)


HARD = {"rank": 1, "kernel": 5, "span": 29}


@pytest.mark.parametrize("scope", [HARD, [{"kernel": 3}, HARD]], ids=["alone", "as an alternative"])
def test_giving_up_is_called_ours(scope, monkeypatch):
    monkeypatch.setattr("conformance.generation.exact._MOST_PATHS", 1)
    with pytest.raises(GaveUp, match=r"span: 29.*a limit of ours|for the scope.*a limit of ours"):
        require_cases(offer_of(scope))


@st.composite
def valid_cases(draw):
    rank = draw(st.integers(1, 3))

    def axes(least, most):
        return draw(st.lists(st.integers(least, most), min_size=rank, max_size=rank))

    groups = draw(st.sampled_from([1, 1, 2, 5, 12]))
    keys = {"input": axes(1, (400, 60, 14)[rank - 1]), "kernel": axes(1, 7), "groups": groups}
    keys |= {"stride": axes(1, 6), "dilation": axes(1, 4), "batch": draw(st.integers(0, 9))}
    keys |= {key: groups * draw(st.integers(1, 11)) for key in ("in_channels", "out_channels")}
    amounts = [list(pair) for pair in zip(axes(-2, 6), axes(-2, 6), strict=True)]
    words = {
        "padding": ["valid", "same", "causal", "full", amounts, amounts],
        "op": ["conv", "conv_transpose"],
        "bias": [False, True],
        "dtype": ["float32", "float16"],
        "layout": ["native", "channels_last"],
        "padding_mode": ["zeros"] * 6 + ["reflect"],
        "memory": [{}, {"input": "sliced", "kernel": "offset"}],
        "wrt": [["input", "kernel"], ["kernel"]],
        "activation": [None, None, "gelu"],
        "data": [["integers", "real"], ["ramp"]],
    }
    keys |= {key: draw(st.sampled_from(values)) for key, values in words.items()}
    try:
        return resolve({key: value for key, value in keys.items() if value is not None})
    except Problem:
        return resolve({"input": keys["input"], "kernel": 1})


def as_written(feature, case):
    value = feature.of(case)
    if feature.name == "padding":
        return [[list(pair) for pair in case.conv.padding]]
    if isinstance(value, tuple):
        return list(value) if feature.words else [list(value)]
    return dict(value) if isinstance(value, dict) else value


# Each is a product of many sizes. With other entries, an exact one can be a puzzle in factoring.
PRODUCTS = {"elements", "multiplications", "unfolded", "terms"}


@settings(max_examples=40, phases=[Phase.generate])
@given(valid_cases(), st.lists(st.sampled_from(list(FEATURES)), min_size=1, max_size=4))
def test_a_scope_that_is_read_off_a_valid_case_is_solved(case, names):
    scope = read_scope({name: as_written(FEATURES[name], case) for name in names})
    assert scope.holds(case)
    try:
        (region,) = regions_of(scope)
    except GaveUp:
        assert PRODUCTS & set(names)
    else:
        assert scope.holds(region.least)
