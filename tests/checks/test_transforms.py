"""Convolutions under vmap, autocast, dynamic shapes and export, and the facts of a device."""

from dataclasses import replace

import pytest
from harness import (
    BUILT_IN,
    ORDINARY,
    PLAIN_CHECKS,
    TESTS,
    backend_params,
    failing,
    make_case,
    needs,
    python,
    try_case,
    verdicts,
)
from reference import Reference

from conformance.config.known_issues import read_entry
from conformance.running.runner import Runner, Settings
from conformance.spec.case import Origin
from conformance.spec.conditions import read_condition, read_scope
from conformance.spec.problems import Problem
from conformance.triage.script import write_script


def start(adapter, issues=(), **changes):
    backend = BUILT_IN.backend(f"{TESTS / 'kernels/faulty/transform_faults.py'}:{adapter}")
    return Runner(replace(backend, **changes), issues, Settings())


def attempt(adapter, case, **changes):
    with start(adapter, **changes) as runner:
        return runner.attempt(case)


@needs("torch")
@pytest.mark.parametrize(("wrong", "failed"), [(False, set()), (True, {"per_sample"})])
def test_a_wrong_batching_rule_fails_per_sample_and_nothing_else(wrong, failed):
    case = make_case(**ORDINARY, bias=True, checks=PLAIN_CHECKS)
    assert failing(attempt("WithRule", case, options={"wrong": wrong})) == failed


@needs("torch")
def test_an_op_without_a_batching_rule_is_skipped_even_inside_its_scope():
    case = make_case(**ORDINARY, checks=["grad_input", "per_sample"])
    checks = attempt("WithoutRule", case, scope=read_condition({})).checks
    assert (checks["grad_input"].verdict, checks["per_sample"].verdict) == ("pass", "unsupported")


@needs("torch")
@pytest.mark.parametrize(("wrong", "failed"), [(False, set()), (True, {"ensemble"})])
def test_a_rule_that_mixes_up_kernels_fails_ensemble_alone(wrong, failed):
    case = make_case(**ORDINARY, bias=True, checks=["output", "per_sample", "ensemble"])
    assert failing(attempt("MixedUpKernels", case, options={"wrong": wrong})) == failed


@needs("torch")
def test_a_layer_with_a_padding_mode_is_checked_under_vmap():
    from conformance.backends.torch.adapter import TorchAdapter

    checks = ["output", "per_sample", "ensemble"]
    case = make_case(**ORDINARY, padding=1, padding_mode="reflect", checks=checks)
    assert verdicts(try_case(TorchAdapter(), case)) == dict.fromkeys(checks, "pass")


@pytest.mark.parametrize("name", backend_params("torch", "keras-tensorflow"))
def test_autocast_passes_with_other_checks(name):
    checks = ["output", "grad_input", "grad_kernel", "grad_bias", "forward_mode", "second_order"]
    with Runner(BUILT_IN.backend(name), (), Settings()) as runner:
        for dtype in "float16", "bfloat16":
            trial = runner.attempt(make_case(**ORDINARY, bias=True, autocast=dtype, checks=checks))
            assert verdicts(trial) == dict.fromkeys(checks, "pass")


@needs("torch")
def test_a_gradient_left_in_half_precision_fails():
    record = attempt("HalfGradient", make_case(**ORDINARY, autocast="bfloat16")).checks[
        "grad_kernel"
    ]
    assert (record.verdict, "a gradient is torch.bfloat16" in record.detail) == ("fail", True)


@needs("torch")
def test_an_op_that_ignores_autocast_fails_only_where_that_is_asked_of_it():
    own = make_case(**ORDINARY, autocast="bfloat16")
    bundled = replace(own, origin=Origin(tags=("opt-in",)))
    with start("IgnoresAutocast") as runner:
        assert [runner.attempt(case).verdict for case in (own, bundled)] == ["fail", "pass"]
    scope = read_condition({"autocast": ["none", "bfloat16"]})
    assert attempt("IgnoresAutocast", bundled, scope=scope).verdict == "fail"


def test_autocast_is_never_passed_over():
    assert try_case(Reference(), make_case(**ORDINARY, autocast="float16")).verdict == "unsupported"
    with pytest.raises(Problem, match="takes float32 operands"):
        make_case(**ORDINARY, autocast="float16", dtype="float64")


@needs("torch")
def test_a_kernel_that_keeps_its_first_size_fails_under_dynamic_shapes():
    assert "output" in failing(attempt("FirstSize", make_case(**ORDINARY)))


@needs("torch")
def test_a_sticky_device_error_gets_a_fresh_worker_and_spares_the_next_case():
    with start("Sticky") as runner:
        found = [runner.attempt(make_case(**ORDINARY | {"batch": n})).verdict for n in (2, 3, 4)]
    assert found == ["pass", "crash", "pass"]


@needs("torch")
def test_the_switches_of_the_gpu_backends_are_set_during_a_call():
    for name, words in [
        ("torch-cuda-benchmark", "cudnn True, benchmark True, tf32 False"),
        ("torch-cuda-no-cudnn", "cudnn False, benchmark False, tf32 False"),
    ]:
        options = {**BUILT_IN.backend(name).options, "device": "cpu"}
        assert (
            words
            in attempt("Switches", make_case(**ORDINARY), options=options).checks["output"].detail
        )


@needs("torch")
def test_a_condition_can_ask_about_the_device():
    def known(when):
        return [
            read_entry({"backend": "*", "when": when, "verdicts": ["error"], "reason": str(when)})
        ]

    holding = [{"device": "cpu"}, {"onednn": ">=2"}, {"device_model": "*"}, {"cudnn": {"not": "9"}}]
    others = [{"device": "cuda"}, {"onednn": "1"}, {"device_model": "H100"}, {"driver": "<999"}]
    with start("Switches", [issue for when in holding + others for issue in known(when)]) as runner:
        assert runner.record.libraries["onednn"] and runner.record.device_model
        assert list(runner.result(runner.attempt(make_case(**ORDINARY))).covered_by) == list(
            map(str, holding)
        )
    with pytest.raises(Problem, match="a scope chooses the same cases"):
        read_scope({"device": "cuda"})


@pytest.mark.parametrize("name", backend_params("torch-onnx"))
def test_a_model_that_exports_and_is_refused_fails(name):
    with Runner(BUILT_IN.backend(name), (), Settings()) as runner:
        record = runner.attempt(make_case(**ORDINARY, dtype="bfloat16")).checks["output"]
    assert (record.verdict, record.kind) == ("fail", "refused")


@pytest.mark.parametrize("name", backend_params("torch-onnx"))
def test_its_script_does_not_take_that_for_an_allowed_refusal(name, tmp_path):
    case = make_case(
        **ORDINARY, op="conv_transpose", dilation=2, output_padding=1, expect="rejected_or_correct"
    )
    with Runner(BUILT_IN.backend(name), (), Settings()) as runner:
        script = write_script(tmp_path, runner, runner.attempt(case), "output", 1, 60)
    done = python(script, cwd=tmp_path)
    assert (done.returncode, "ONNX Runtime refuses it" in done.stderr) == (1, True)


@needs("torch")
def test_a_kernel_that_leaves_autocast_off_is_not_taken_for_an_old_release():
    import torch
    from conformance.backends.torch_adapter import TorchAdapter

    class LeavesItOff(TorchAdapter):
        def convolve(self, conv, x, w, b):
            torch.set_autocast_enabled("cpu", False)
            return super().convolve(conv, x, w, b)

    output = try_case(LeavesItOff(), make_case(**ORDINARY, autocast="bfloat16")).checks["output"]
    assert (output.verdict, output.kind) == ("fail", "dtype")
