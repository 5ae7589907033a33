"""`assert_conforms`, and the same function as a backend in a worker."""

import bdb
import os
import re

import jax
import pytest
import tensorflow as tf
import torch
import torch.nn.functional as F
from harness import ORDINARY, PLAIN_CHECKS, cli, needs, python, records, write_cases
from planted import KernelInOihw
from reference import Reference

from conformance.testing import assert_conforms

pytestmark = pytest.mark.filterwarnings("ignore:Using padding")
SOME = {**ORDINARY, "matrix": {"stride": [1, 2, 3], "groups": [1, 3], "bias": [True, False]}}
SOME |= {"out_channels": 6}


def wrong_when_strided_and_grouped(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    if max(stride) > 1 and groups > 1 and w.requires_grad:
        w.register_hook(lambda dw: dw.flip(2))
    return F.conv2d(x, w, b, stride, padding, dilation, groups)


def failure(*arguments, **keywords):
    with pytest.raises(AssertionError) as raised:
        assert_conforms(*arguments, **keywords)
    return str(raised.value)


@pytest.mark.parametrize(
    "like", [F.conv1d, F.conv2d, F.conv_transpose3d, tf.nn.conv2d, jax.lax.conv_general_dilated]
)
@pytest.mark.parametrize("fitted", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_framework_function_fails_only_on_recorded_faults(like, fitted, monkeypatch):
    if not fitted:
        monkeypatch.setattr("conformance.testing.asserting.fitted_cases", lambda *_: [])
    scope = {"elements": {"max": 600 if like is F.conv_transpose3d else 40}}
    try:
        results = assert_conforms(like, like=like, scope=scope)
    except AssertionError as error:
        assert 0 < str(error).count("known fault") >= str(error).count("repeat:"), error
    else:
        assert sum(result.verdict == "pass" for result in results) >= 5


def test_what_the_function_that_it_is_like_refuses_is_outside_any_scope():
    depthwise = {**ORDINARY, "groups": 3, "out_channels": 3, "dtype": "float64"}
    results = assert_conforms(tf.nn.conv2d, like=tf.nn.conv2d, cases=[ORDINARY, depthwise])
    assert results[1].verdict in ("pass", "unsupported")


def test_a_failure_is_grouped_and_its_line_repeats_it():
    text = failure(wrong_when_strided_and_grouped, like=F.conv2d, cases=[SOME])
    assert "fails 4 of 12 cases, in 1 group" in text
    assert "strided and groups > 1: 4 of the 4 that fail, 0 of the 8 that pass" in text
    assert "flipped along H" in text
    with pytest.raises(AssertionError, match="fails 1 of 1 case"):
        eval(re.search("repeat: (.*)", text)[1])


def test_many_causes_fit_on_a_screen():
    def raises(x, w, b, **_):
        raise RuntimeError("abcdefghijklmnopqrstuvwxyzABCD"[len(x) - 1] * 9)

    cases = {**ORDINARY, "matrix": {"batch": list(range(1, 31))}}
    assert len(failure(raises, like=F.conv2d, cases=cases).splitlines()) <= 50


def test_an_adapter_is_a_subject_too():
    assert assert_conforms(Reference(), cases=ORDINARY)[0].verdict == "pass"
    assert "assert_conforms(KernelInOihw()" in failure(KernelInOihw, cases=ORDINARY)


def test_a_breakpoint_is_hit_and_quitting_it_ends_the_call(tmp_path):
    (tmp_path / "a.py").write_text(
        "import torch.nn.functional as F\nfrom conformance.testing import assert_conforms\n"
        "def mine(x, w, b):\n    breakpoint()\n    return F.conv2d(x, w, b)\n"
        f"assert_conforms(mine, like=F.conv2d, cases={ORDINARY})"
    )
    done = python("a.py", cwd=tmp_path, input="p x.shape\nq\n")
    assert "torch.Size([2, 3, 7, 6])" in done.output
    assert bdb.BdbQuit.__name__ in done.output
    assert os.listdir(tmp_path) == ["a.py"]


def test_switches_are_left_as_they_were():
    def switches():
        return torch.is_grad_enabled(), jax.config.jax_enable_x64, torch.rand(1), torch.empty

    torch.manual_seed(0)
    with torch.no_grad():
        before = switches()
        torch.manual_seed(0)
        for like in F.conv2d, jax.lax.conv_general_dilated:
            assert_conforms(like, like=like, cases={**ORDINARY, "dtype": "float64"})
        assert switches() == before


def test_arguments_at_their_default_need_no_parameter():
    assert_conforms(
        lambda x, w, stride: F.conv2d(x, w, None, stride), like=F.conv2d, cases=ORDINARY
    )


def test_a_failure_shows_only_the_keywords_that_were_passed():
    def subject(x, w, bias, stride):
        raise ValueError("reached")

    assert "we called subject(x, w, b, stride=(1, 1))" in failure(
        subject, like=F.conv2d, cases=ORDINARY
    )


def test_another_signature_is_shown_the_call():
    with pytest.raises(ValueError) as raised:
        assert_conforms(lambda image, size, step, mode: image, like=F.conv2d, cases=ORDINARY)
    text = str(raised.value)
    assert "we called subject(x, w, b, padding=(0, 0), stride=(1, 1)" in text
    assert "it takes (image, size, step, mode)" in text


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"choose from torch.nn.functional.conv1d, .*tf.nn.conv2d"):
        assert_conforms(F.conv2d, like=F.relu)
    with pytest.raises(ValueError, match=r"no case can meet {rank: 2} with {rank: 3}"):
        assert_conforms(F.conv2d, like=F.conv2d, scope={"rank": 3})
    with pytest.raises(ValueError, match=r"matches no case, as they do not meet {groups: 1}"):
        assert_conforms(lambda x, w, b: x, like=F.conv2d, cases={**SOME, "matrix": {"groups": [3]}})
    with pytest.raises(ValueError, match="did you mean 'groups'"):
        assert_conforms(F.conv2d, like=F.conv2d, scope={"gruops": 1})
    with pytest.raises(TypeError, match="like="):
        assert_conforms(F.conv2d)


def test_a_check_that_has_nothing_to_work_on_is_no_breach_of_the_scope():
    case = {"batch": 0, "input": [4], "kernel": 2, "checks": PLAIN_CHECKS}
    (result,) = assert_conforms(Reference(), cases=case, scope={"rank": 1})
    assert result.checks["output"].verdict == "pass"
    assert result.checks["non_finite"].verdict == "unsupported"


def test_what_the_base_cannot_express_is_outside_any_scope_and_a_refusal_is_not():
    def refuses(x, w, b, **_):
        raise RuntimeError("negative padding is not supported")

    uneven = {**ORDINARY, "padding": [[0, 3], [1, 0]]}
    results = assert_conforms(F.conv2d, like=F.conv2d, cases=[ORDINARY, uneven])
    assert [result.verdict for result in results] == ["pass", "unsupported"]
    assert "no value was compared" in failure(F.conv2d, like=F.conv2d, cases=uneven)
    assert "inside the backend's scope" in failure(refuses, like=F.conv2d, cases=ORDINARY)
    scope = {"symmetric_padding": True}
    assert len(assert_conforms(Reference(), scope=scope, cases=[ORDINARY, uneven])) == 1


def test_a_baseline_holds_failures_and_fixes(tmp_path):
    keywords = {"like": F.conv2d, "cases": SOME, "baseline": tmp_path / "baseline.txt"}
    assert_conforms(wrong_when_strided_and_grouped, **keywords, write_baseline=True)
    assert_conforms(wrong_when_strided_and_grouped, **keywords)
    name = f"{__name__}:wrong_when_strided_and_grouped"
    assert failure(F.conv2d, **keywords, name=name).count("remove:") == 4


def test_a_function_in_a_worker_may_print_and_crash(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "import os, torch.nn.functional as F\ndef mine(x, w, b, stride):\n"
        "    print('the stride is', stride)\n    if stride[0] == 2: os.abort()\n"
        "    return F.conv2d(x, w, b, stride)"
    )
    (tmp_path / "conformance.yaml").write_text(
        "backends: {mine: {function: 'kernels:mine', like: torch.nn.functional.conv2d}}"
    )
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY, "matrix": {"stride": [1, 2]}})
    done = cli("run", "a.conv.yaml", "--backend", "mine", cwd=tmp_path)
    assert [r["verdict"] for r in records(tmp_path / "reports/latest")] == ["pass", "crash"]
    captured = done.output.partition("Captured output")[2]
    assert "the stride is (2, 2)" in captured
    assert "the stride is (1, 1)" not in captured


@needs("fft_conv_pytorch")
def test_one_call_shows_each_fault_of_fft_conv_pytorch():
    from fft_conv_pytorch import fft_conv

    groups = re.split(r"\n\d+\. ", failure(fft_conv, like=F.conv2d, fast_algorithms=True))
    faults = "has the dtype float32", "has the shape", "padding='same'.", "view size is not"
    assert len({next(g for g in groups if fault in g) for fault in faults}) == 4


def test_a_jax_gradient_that_aborts_does_so_in_a_child_process():
    keys = {"input": [4, 4], "kernel": [3, 2], "stride": [1, 2], "padding": [0, 1]}
    like = jax.lax.conv_general_dilated
    text = failure(like, like=like, cases=[keys, ORDINARY])
    assert "fails 1 of 2 cases" in text and "grad_input" in text and "died of SIGABRT" in text
    assert "known fault of the framework: xla-swapped-operands-abort" in text
