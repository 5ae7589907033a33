"""Convolutions that are split over devices: their cases, their ranks, and the seams."""

import contextlib
import json

import psutil
import pytest
from harness import BUILT_IN, TESTS, cli, make_case, needs, records, selected, write_cases

from conformance.config.configuration import load_config
from conformance.config.known_issues import built_in_findings
from conformance.running.runner import Runner, Settings
from conformance.spec.features import FEATURES
from conformance.spec.problems import Problem
from conformance.testing import assert_conforms

CASE = {"batch": 2, "in_channels": 4, "out_channels": 3, "input": [12], "kernel": 3, "padding": 1}
CASE |= {"bias": True, "split": "width"}
SCOPE = {"split": ["width", "in_channels"], "split_axes": 1, "kernel": 3, "padding": 1}
SEAMS = {
    "wraps": "the ends wrap round",
    "drops": "beside the seams of the split by width, as when a halo's gradient does not go back",
    "unsummed": "it is not summed over the 3 parts of the split by width",
    "bias": "the bias is added once for each of the 2 parts",
}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"split": "height"}, "a 1-D input has no height"),
        ({"split": None, "devices": 2}, "devices needs split"),
        ({"split": ["batch", "width"], "devices": 2}, "one number of devices for each"),
        ({"split": ["batch", "width"], "devices": [4, 4]}, "over the limit of 8"),
        ({"memory": {"input": "sliced"}}, "split does not go with views"),
    ],
)
def test_a_bad_split_is_named(keys, words):
    with pytest.raises(Problem, match=words):
        make_case(**CASE | keys)


def test_two_devices_are_the_default_and_only_a_scope_that_asks_gets_a_split():
    assert (
        make_case(**CASE).id == make_case(**CASE, devices=2).id != make_case(**CASE, devices=3).id
    )
    assert not BUILT_IN.backend("jax").offer.covers(make_case(**CASE))


@pytest.mark.parametrize("name", ["jax-split", "torch-split"])
def test_the_cases_meet_what_makes_a_split_hard(name):
    cases = selected(BUILT_IN.backend(name).offer)

    def values(*features):
        return {tuple(FEATURES[feature].of(case) for feature in features) for case in cases}

    assert values("devices") == {((2,),), ((3,),), ((4,),), ((2, 2),)}
    assert len(values("op", "rank")) == 6 and len({case.conv.split[0] for case in cases}) == 6
    for feature in "uneven_parts", "straddling_groups":
        assert len(values("op", feature)) == 4
    assert min(values("halo_excess")) < (0,) < max(values("part_remainder"))
    assert sum("second_order" in case.checks for case in cases) > 10


@needs("torch")
def test_ranks_find_each_fault_of_a_halo_exchange():
    import torch.nn.functional as F
    from torch_halos import bias_per_part, kernel_with, wrong_on_one_rank

    faults = {name: kernel_with(name) for name in SEAMS} | {"bias": bias_per_part}
    kernels = {1: kernel_with(), 2: wrong_on_one_rank, **dict(enumerate(faults.values(), start=3))}

    def by_batch(x, w, b, padding):
        return kernels[len(x)](x, w, b, padding)

    cases = [CASE | {"batch": 1, "devices": n} for n in (2, 4)]
    cases += [CASE | {"batch": n, "devices": 3} for n in (2, 3, 4, 5)]
    cases += [CASE | {"batch": 6, "split": "in_channels", "wrt": []}]
    with pytest.raises(AssertionError, match="fails 5 of 7 cases") as failure:
        assert_conforms(by_batch, like=F.conv1d, scope=SCOPE, cases=cases)
    for words in *SEAMS.values(), "on another device: ":
        assert words in str(failure.value)


@needs("torch")
def test_a_rank_that_is_killed_is_a_crash_and_leaves_no_process(tmp_path):
    (tmp_path / "mine.py").write_text(
        f"import sys\nsys.path.append({str(TESTS / 'kernels')!r})\n"
        "from torch_halos import kernel_with\nconv = kernel_with('dies')\n"
    )
    entry = {"function": "mine.py:conv", "like": "F.conv1d", "scope": SCOPE}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))
    backend = load_config(None, tmp_path).backend("mine")
    before = set(psutil.Process().children(recursive=True))
    with Runner(backend, (), Settings()) as runner:
        killed = runner.result(runner.attempt(make_case(**CASE | {"batch": 3})))
        assert killed.verdict == "crash" and "rank 1: the worker died of SIGKILL" in killed.reason
        assert runner.run(make_case(**CASE)).verdict == "pass"
        started = set(psutil.Process().children(recursive=True)) - before
    assert len(started) > 2
    for process in psutil.wait_procs(started, timeout=5)[1]:
        with contextlib.suppress(psutil.NoSuchProcess):
            assert process.status() == psutil.STATUS_ZOMBIE


@needs("jax")
def test_shard_map_is_one_entry_and_each_fault_is_found(tmp_path):
    file, scope = TESTS / "kernels/jax_halos.py", SCOPE | {"split": "width"}
    entries = {
        name: {"function": f"{file}:{name}", "like": "lax.conv_general_dilated", "scope": scope}
        for name in ("right", "wraps", "drops", "unsummed")
    }
    by_channel = SCOPE | {"split": "in_channels"}
    entries["bias"] = {
        "extends": "jax-split",
        "adapter": f"{file}:BiasPerPart",
        "scope": by_channel,
    }
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": entries}))
    cases = [CASE | {"name": "a", "devices": 3}, CASE | {"name": "b", "split": "in_channels"}]
    write_cases(tmp_path / "a.conv.yaml", *cases)
    cli("run", "a.conv.yaml", *(f"--backend={name}" for name in entries), cwd=tmp_path)
    found = {record["backend"]: record for record in records(tmp_path / "reports/latest")}
    assert found["right"]["verdict"] == "pass"
    for name, words in SEAMS.items():
        assert words in found[name]["diagnosis"]


@needs("jax")
def test_too_few_devices_is_an_error_with_the_flag():
    import jax

    conv = jax.lax.conv_general_dilated
    with pytest.raises(ValueError, match="XLA_FLAGS=--xla_force_host_platform_device_count=4"):
        assert_conforms(conv, like=conv, scope=SCOPE, cases=CASE)


@pytest.mark.slow
@needs("jax", "torch")
@pytest.mark.parametrize(
    "name", [f.id for f in built_in_findings() if f.witness.conv.split or "folding" in f.id]
)
def test_a_finding_has_a_plain_script_that_shows_it(name, tmp_path):
    done = cli("repro", "--known-issue", name, "--minutes", "0.01", cwd=tmp_path)
    (script,) = tmp_path.rglob("repro.py")
    assert "did not show the fault" not in done.output and "conformance" not in script.read_text()
