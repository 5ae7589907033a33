"""Per-element differences, the adjoint and plain nested loops agree exactly."""

import itertools
import os

import numpy as np
import pytest
from harness import ORDINARY, PLAIN_CHECKS, ROOT, TESTS, make_case, python
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from conformance.errors import Unconfirmed
from conformance.generation.bundled import load
from conformance.model.dtypes import roundoff
from conformance.oracle import adjoint, definition, differences
from conformance.oracle.draws import small_integers
from conformance.running.trials import answers
from conformance.running.trials.answers import solve
from conformance.spec.problems import Problem


@st.composite
def cases(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.integers(1, 2))
    transposed = draw(st.booleans())

    def axes(values):
        return draw(st.lists(values, min_size=rank, max_size=rank))

    amounts = st.lists(st.integers(-2, 3), min_size=2, max_size=2)
    keys = {
        "op": "conv_transpose" if transposed else "conv",
        "batch": draw(st.sampled_from([2, 1, 2, 0])),
        "groups": groups,
        "in_channels": groups * draw(st.integers(1, 2)),
        "out_channels": groups * draw(st.integers(1, 2)),
        "input": axes(st.integers(1, 8 - 2 * rank + 1)),
        "kernel": axes(st.integers(1, 3)),
        "stride": axes(st.integers(1, 3)),
        "dilation": axes(st.integers(1, 2)),
        "padding": draw(st.sampled_from([axes(amounts), "same", "full", "causal", 1])),
        "bias": True,
    }
    if transposed and not isinstance(keys["padding"], str):
        keys["output_padding"] = axes(st.integers(0, 2))
    elif not transposed:
        modes = ["zeros", "zeros", "reflect", "replicate", "circular"]
        keys["padding_mode"] = draw(st.sampled_from(modes))
    try:
        return make_case(**keys)
    except Problem:
        assume(False)


def nested_loops(conv, x, w, b, dy):
    """Every term of the convolution, visited once and added to each sum that it is part of."""
    y, dx, dw = np.zeros(dy.shape) + b.reshape(-1, *[1] * conv.rank), 0 * x, 0 * w
    ins, outs = conv.in_channels // conv.groups, conv.out_channels // conv.groups
    near, far = (conv.input, conv.output) if conv.transposed else (conv.output, conv.input)
    for p, tap in itertools.product(np.ndindex(*near), np.ndindex(*conv.kernel)):
        q = []
        for axis, size in enumerate(far):
            at = p[axis] * conv.stride[axis] + tap[axis] * conv.dilation[axis]
            at -= conv.padding[axis][0]
            mirrored = abs(at) if at < size else 2 * size - 2 - at
            nearest = min(max(at, 0), size - 1)
            copied = {"reflect": mirrored, "replicate": nearest, "circular": at % max(size, 1)}
            q.append(copied.get(conv.padding_mode, at))
        if not all(0 <= at < size for at, size in zip(q, far, strict=True)):
            continue
        for n, g, i, o in np.ndindex(conv.batch, conv.groups, ins, outs):
            at_x = (n, g * ins + i, *(p if conv.transposed else q))
            at_y = (n, g * outs + o, *(q if conv.transposed else p))
            at_w = (g * ins + i, o, *tap) if conv.transposed else (g * outs + o, i, *tap)
            y[at_y] += x[at_x] * w[at_w]
            dx[at_x] += w[at_w] * dy[at_y]
            dw[at_w] += x[at_x] * dy[at_y]
    return y, dx, dw, np.array([dy[:, o].sum() for o in range(conv.out_channels)])


def integers(case):
    rng = np.random.default_rng(0)
    return [small_integers(rng, case.shape(r)) for r in ("input", "kernel", "bias", "output")]


def gradients(method, conv, x, w, dy):
    return [
        method.grad_input(conv, w, dy),
        method.grad_kernel(conv, x, dy),
        method.grad_bias(conv, dy),
    ]


@settings(max_examples=300)
@given(cases(), st.booleans())
def test_three_ways_agree_exactly(case, small_blocks):
    conv, (x, w, b, dy) = case.conv, integers(case)
    y, *expected = nested_loops(conv, x, w, b, dy)
    with pytest.MonkeyPatch.context() as patch:
        if small_blocks:
            patch.setattr(definition, "_BLOCK", 1)
            patch.setattr(definition, "_COLUMNS", 1)
            patch.setattr(differences, "_CHUNK", 64)
        np.testing.assert_array_equal(definition.forward(conv, x, w, b), y, strict=True)
        for method in differences, adjoint:
            for got, wanted in zip(gradients(method, conv, x, w, dy), expected, strict=True):
                np.testing.assert_array_equal(got, wanted, strict=True)


@given(cases(), st.integers(0, 2), st.integers(0, 10**6))
def test_confirmation_rejects_an_adjoint_that_is_off_by_one_in_one_element(case, which, where):
    conv, (x, w, b, dy) = case.conv, integers(case)
    proposed, rng = gradients(adjoint, conv, x, w, dy), np.random.default_rng(where)
    adjoint.confirm(conv, [x, w, b], dy, proposed, rng)
    assume(proposed[which].size)
    proposed[which].flat[where % proposed[which].size] += 1
    with pytest.raises(Unconfirmed):
        adjoint.confirm(conv, [x, w, b], dy, proposed, rng)


@pytest.mark.parametrize("keys", [{}, {"data": "real"}, {"dtype": "bfloat16"}, {"data": "ones"}])
def test_every_use_of_the_adjoint_is_confirmed(keys, monkeypatch):
    case = make_case(batch=2, in_channels=16, out_channels=16, input=[12, 13], kernel=3, **keys)
    assert solve(case).method == "adjoint"
    right = adjoint.grad_kernel
    monkeypatch.setattr(adjoint, "grad_kernel", lambda *a: right(*a)[..., ::-1])
    with pytest.raises(Unconfirmed):
        solve(case)
    assert solve(case, full=True).method == "differences"


def test_the_larger_reported_kernel_gradient():
    case = load(ROOT / "cases/reported/shuffled-kernel-gradient.conv.yaml").cases[1]
    hwio = solve(case).truths[0].values["grad_kernel"].transpose(2, 3, 1, 0).ravel()
    assert [*hwio[:4], hwio[-1]] == [401520, 401940, 402360, 402780, 438060]


def test_data_follows_from_the_case_and_the_seed():
    def kernel(**keys):
        return solve(make_case(**ORDINARY, **keys)).truths[0].draw.w

    assert np.array_equal(kernel(), kernel(stride=[1, 1], seed=0))
    assert not np.array_equal(kernel(), kernel(seed=1))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "keys",
    [
        {"repeat": 9},
        {"checks": PLAIN_CHECKS},
        {"wrt": ["kernel"]},
    ],
)
def test_asking_for_more_or_less_leaves_the_data_as_it_is(keys, dtype):
    plain, other = (make_case(**ORDINARY, dtype=dtype, bias=True, **k) for k in ({}, keys))
    assert plain.id != other.id
    for one, same in zip(solve(plain).truths, solve(other).truths, strict=True):
        for role, array in one.draw.arrays.items():
            np.testing.assert_array_equal(same.draw.arrays[role], array)


def test_another_process_draws_the_same_data():
    code = "from harness import *; print(solve(make_case(**ORDINARY)).truths[-1].draw.w.tolist())"
    here = str(solve(make_case(**ORDINARY)).truths[-1].draw.w.tolist())
    for hash_seed in "12":
        env = {**os.environ, "PYTHONHASHSEED": hash_seed}
        assert python("-c", code, cwd=TESTS, env=env).stdout.strip() == here


def test_thinned_draws_keep_each_result_exact_with_either_factor_whole():
    case = make_case(
        batch=3, in_channels=90, out_channels=70, input=[20, 21], kernel=3, dtype="bfloat16"
    )
    truths = {truth.draw.thinned: truth for truth in solve(case).truths}
    for name, factors in {
        "output": ("input", "kernel"),
        "grad_input": ("kernel", "cotangent"),
        "grad_kernel": ("input", "cotangent"),
    }.items():
        for truth in map(truths.get, factors):
            assert (truth.sums[name] <= 1 / roundoff("bfloat16")).mean() > 0.95
            assert (truth.values[name] != 0).mean() > 0.5
    assert truths["cotangent"].draw.dy[-1, [0, -1], -1, -1].all()


def test_degenerate_data_is_not_the_only_evidence():
    zeros = make_case(**ORDINARY, data={"input": 0, "kernel": 0})
    assert [truth.draw.kind for truth in solve(zeros).truths] == ["literal", "integers"]
    for seed in range(50):
        truths = solve(make_case(input=[2], kernel=1, bias=True, data="integers", seed=seed)).truths
        assert len(truths) >= 3
        assert any(truth.values["grad_bias"].any() for truth in truths)


@pytest.mark.parametrize("channels", [2, 64])
def test_a_case_is_solved_once_for_all_backends(channels, tmp_path, monkeypatch):
    sizes = {"in_channels": channels, "out_channels": channels, "input": [20, 20]}
    case = make_case(batch=2, **sizes, kernel=3, bias=True)
    shared = answers.Answers(tmp_path / "answers")
    first = shared.solve(case)
    monkeypatch.setattr(answers, "solve", None)
    second = shared.solve(case)
    assert second.method == first.method
    for one, other in zip(first.truths, second.truths, strict=True):
        np.testing.assert_equal(vars(one.draw), vars(other.draw))
        np.testing.assert_equal([one.values, one.sums], [other.values, other.sums])


def test_the_answers_in_memory_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(answers, "_BYTES_OF_ALL", 20_000)
    shared = answers.Answers(tmp_path)
    cases = [make_case(input=[5], kernel=2, seed=seed) for seed in range(10)]
    kept = [shared.solve(case) is shared.solve(case) for case in cases]
    assert (kept[0], kept[-1]) == (True, False)
