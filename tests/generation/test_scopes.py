"""A narrow scope gets a full test."""

import functools
import json
import shlex
import subprocess
import sys

import pytest
from harness import failing, offer_of, selected, try_case
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from mistakes import X, without
from narrow_faults import FAULTS, OUT_OF_REACH, SCOPES, with_fault
from reference import Reference

from conformance.config.offer import Offer
from conformance.generation.selection import fitted_cases
from conformance.generation.sequence import QUICK
from conformance.spec.case import FITTED
from conformance.testing import assert_conforms

IN_CI = ("causal", "stem", "eights")
NAMES = [pytest.param(n, marks=[] if n in IN_CI else pytest.mark.slow) for n in SCOPES]


@functools.cache
def cases_of(name):
    return sorted(selected(offer_of(SCOPES[name])), key=lambda case: case.multiplications)


def is_caught(fault, cases):
    adapter = with_fault(fault)
    suspects = (c for c in cases if adapter.where(c.conv) and not c.may_be_refused)
    return any(try_case(adapter, case).verdict == "fail" for case in suspects)


@pytest.mark.parametrize("name", NAMES)
def test_a_scope_gets_enough_cases_to_catch_every_fault_that_it_allows(name):
    cases = cases_of(name)
    assert len({case.id for case in cases}) >= 150
    assert all("output" in case.checks for case in cases if case.origin.file == FITTED)
    assert {f for f in FAULTS if not is_caught(f, cases)} == OUT_OF_REACH.get(name, set())


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.slow) for n in SCOPES])
def test_a_right_kernel_passes(name):
    fitted = [c for c in cases_of(name) if c.origin.file == FITTED and not c.conv.autocast]
    trials = (try_case(Reference(), case) for case in fitted)
    assert {t.case.name: failing(t) for t in trials if t.verdict != "pass"} == {}


def test_each_free_size_takes_both_sides_of_each_power_of_two():
    convs = [case.conv for case in cases_of("causal")]
    assert {c.input[0] for c in convs} >= {1, 2, 3, 63, 64, 65, 4095, 4096, 4097}
    assert {c.in_channels for c in convs} >= {2, 3, 31, 32, 33, 1023, 1024, 1025}
    assert {case.conv.in_channels for case in cases_of("eights")} >= {8, 56, 64, 72, 1024, 1032}


ENTRIES = [{"rank": 1}, {"kernel": 3}, {"stride": [1, 2]}, {"depthwise": True}, {"batch": 2}]
ENTRIES += [{"op": "conv_transpose"}, {"dtype": "float16"}, {"padding_style": "same"}]


@settings(max_examples=2, phases=[Phase.generate])
@given(st.lists(st.sampled_from(ENTRIES), max_size=3), st.sampled_from([(), ("input", "kernel")]))
def test_quick_is_part_of_the_default_run_and_that_of_the_full_one(entries, gradients):
    offer = offer_of({k: v for entry in entries for k, v in entry.items()}, gradients=gradients)
    quick, default = ([c.id for c in selected(offer, one)] for one in ("quick", "default"))
    assert len(quick) == QUICK and set(quick) < set(default)
    made, full = fitted_cases(offer, "default"), fitted_cases(offer, "full")
    assert [case.id for case in made] == [case.id for case in full[: len(made)]]
    assert len(full) > len(made)


def test_fitted_cases_depend_on_the_scope_alone():
    again = {case.id for case in fitted_cases.__wrapped__(offer_of(SCOPES["causal"]))}
    assert again == {case.id for case in cases_of("causal") if case.origin.file == FITTED}


def test_an_edge_on_one_axis_is_not_taken_on_all():
    offer = offer_of({"rank": 3, "padding_mode": "circular", "padding": 2})
    assert max(case.elements for case in fitted_cases(offer)) < 5_000_000


def test_a_limit_on_the_size_leaves_a_full_set():
    assert len(selected(offer_of({"rank": 2, "elements": {"max": 40}}))) >= QUICK


def test_the_quick_cases_of_a_scope_with_large_sizes_stay_small():
    quick = selected(offer_of(SCOPES["resnext"]), "quick")
    assert len({case.id for case in quick}) == QUICK
    assert sum(case.multiplications for case in quick) <= 100e6


@pytest.mark.parametrize("gradients", [(), ("kernel",)])
def test_the_quick_cases_of_a_subject_with_fewer_results_still_vary(gradients):
    convs = [case.conv for case in selected(Offer(gradients=gradients), "quick")]
    assert sum(max(conv.dilation) > 1 for conv in convs) >= 30
    assert sum(conv.batch > 1 for conv in convs) >= 60
    assert sum(max(conv.input) > 64 for conv in convs) >= 15


def test_the_layers_of_well_known_networks_are_among_the_default_cases():
    convs = [case.conv for case in selected(Offer())]
    resnext = [c for c in convs if (c.groups, c.in_channels, c.kernel) == (32, 128, (3, 3))]
    patches = [c for c in convs if c.kernel == c.stride == (16, 16) and c.in_channels == 3]
    assert resnext and patches
    assert {2**31 - 1, 32768} <= {c.stride[-1] for c in convs} & {c.dilation[-1] for c in convs}
    assert {255, 65536} <= {conv.padding[-1][0] for conv in convs}


def test_a_scope_that_nothing_meets_names_its_conflict():
    scope = {"rank": 2, "groups": 3, "dtype": "float32", "in_channels": 4}
    with pytest.raises(ValueError, match=r"no case can meet {groups: 3} with {in_channels: 4}$"):
        assert_conforms(Reference(), scope=scope)


def test_a_keyword_that_a_function_lacks_is_part_of_its_scope(capsys):
    torch = pytest.importorskip("torch")

    def conv(x, w, padding=0):
        return torch.nn.functional.conv1d(x, w, padding=padding)

    # PyTorch has faults of its own in half precision, and with views of the kernel.
    scope = {"kernel": 2, "dtype": ["float32", "float64"], "memory": {"kernel": "contiguous"}}
    results = assert_conforms(conv, like="F.conv1d", scope=scope)
    assert sum(result.verdict == "pass" for result in results) >= 150
    seen = {(r.case["groups"], *r.case["stride"], r.case["bias"]) for r in results}
    assert seen == {(1, 1, False)}
    said = capsys.readouterr().err
    assert "compared output in " in said and " not {rank: 1}" not in said
    assert "{stride: 1} (it has no argument for that)" in said
    with pytest.raises(ValueError, match="The function has no argument for groups"):
        assert_conforms(conv, like="F.conv1d", scope={"depthwise": True})


def test_a_keyword_under_a_similar_name_does_not_narrow_the_scope():
    torch = pytest.importorskip("torch")

    def conv(x, w, b, pad=0):
        return torch.conv1d(x, w, b)

    cases = {"input": [8], "kernel": 3, "matrix": {"padding": [0, 1]}}
    with pytest.raises(AssertionError, match=r"(?s)fails 1 of 2 .* argument 'padding'"):
        assert_conforms(conv, like="F.conv1d", cases=cases)


class TwoFaults(Reference):
    def y(self, conv, *arrays):
        if conv.layout == "channels_last" or conv.padding_mode == "reflect":
            return without(X, (slice(None), -1))(Reference().y, conv, *arrays)
        return super().y(conv, *arrays)


def test_two_faults_with_one_symptom_get_a_group_each():
    matrix = {"padding_mode": ["zeros", "reflect", "circular"], "in_channels": [2, 3, 4]}
    matrix |= {"layout": ["native", "channels_first", "channels_last"]}
    cases = {"input": [5, 6], "kernel": 3, "padding": 1, "wrt": [], "matrix": matrix}
    with pytest.raises(AssertionError, match="in 2 groups") as caught:
        assert_conforms(TwoFaults(), cases=cases)
    headings = [line for line in str(caught.value).splitlines() if line[0].isdigit()]
    assert sorted("reflect padding" in line for line in headings) == [False, True]
    assert sorted("(channels last" in line for line in headings) == [False, True]


@pytest.mark.slow
def test_a_worker_gets_fitted_cases_whose_repeat_line_works(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.py").write_text(
        "import torch.nn.functional as F\n"
        "def conv(x, w):\n"
        "    return F.conv1d(x, w) * (2 if x.shape[-1] == 2049 else 1)\n"
    )
    entry = {"function": "kernel.py:conv", "like": "F.conv1d", "scope": {"dtype": "float32"}}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))

    def run(*words):
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        lines = (tmp_path / "reports/latest/results.jsonl").read_text().splitlines()
        assert done.returncode == 1, done.stdout
        return [r for r in map(json.loads, lines) if "verdict" in r]

    results = run("conformance", "run", "--backend", "mine")
    bad = [result for result in results if result["verdict"] not in ("pass", "unsupported")]
    assert len(results) >= 150 and all(result["case"]["input"] == [2049] for result in bad)
    failed = next(result for result in bad if result["file"] == FITTED)
    assert [result["id"] for result in run(*shlex.split(failed["repeat"]))] == [failed["id"]]
