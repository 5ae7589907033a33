"""What differs on macOS, on Windows and with CUDA, simulated on this machine."""

import json
import os
import tomllib

import pytest
from harness import (
    BUILT_IN,
    ORDINARY,
    ROOT,
    make_case,
    needs,
    planted,
    python,
    try_case,
    write_cases,
)

from conformance.config.configuration import load_config
from conformance.config.known_issues import built_in_findings
from conformance.judging.records import CheckRecord
from conformance.judging.tolerance import PLAIN
from conformance.running.backend_choice import choose_backends
from conformance.running.known_issue_matcher import KnownIssueMatcher
from conformance.running.machine import Machine
from conformance.running.processes.executor import ExecutorInfo
from conformance.running.processes.in_process import InProcess
from conformance.running.processes.worker_process import describe_status
from conformance.running.shell import command_line
from conformance.running.trials.answers import solve
from conformance.running.trials.data import data_for
from conformance.running.trials.trial import Trial
from conformance.triage import c_script

torch = pytest.importorskip("torch")
from conformance.backends.torch.adapter import TorchAdapter  # noqa: E402


@pytest.fixture
def tensorflow_adapter(monkeypatch):
    """The module, as in a worker."""
    monkeypatch.setattr(os, "environ", os.environ | {"CONV_CONFORMANCE_CPU": "any"})
    return pytest.importorskip("conformance.backends.tensorflow.adapter")


def excusing(case, check, detail, machine, device="cpu"):
    about = ExecutorInfo(versions={"torch": "2.13.0"}, device=device)
    matcher = KnownIssueMatcher(built_in_findings(), BUILT_IN.backend("torch"), about, machine)
    checks = {check: CheckRecord(verdict="fail", detail=detail)}
    return {issue.id for issue in matcher.apply(case, checks).issues}


# macOS


@needs("tensorflow")
def test_the_default_run_on_macos_leaves_onednn_out_and_says_so(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    backends, left_out = choose_backends(BUILT_IN, [])
    assert ("tensorflow" in [b.name for b in backends], [*left_out]) == (
        True,
        ["tensorflow-onednn"],
    )


def test_a_tensorflow_that_ignores_the_switch_does_not_pass_for_onednn(
    tensorflow_adapter, monkeypatch
):
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "1")
    monkeypatch.setattr(tensorflow_adapter, "_uses_onednn", lambda: False)
    with pytest.raises(Exception, match="does not use oneDNN"):
        tensorflow_adapter.TensorFlowAdapter()


@pytest.mark.parametrize(("onednn", "build"), [(True, "ON"), (False, "ON"), (False, "OFF")])
def test_winograd_is_allowed_for_where_the_build_hands_calls_to_nnpack(onednn, build, monkeypatch):
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: onednn)
    monkeypatch.setattr(torch.__config__, "show", lambda: f"USE_NNPACK={build}")
    declared = InProcess(TorchAdapter()).info.fast_algorithms
    assert bool(declared) == (not onednn and build == "ON")


def test_a_storage_whose_pointer_is_a_handle_is_not_offset(monkeypatch):
    class Watched(TorchAdapter):
        def convolve(self, conv, x, w, b):
            offsets.append(x.storage_offset())
            return super().convolve(conv, x, w, b)

    offsets = []
    monkeypatch.setattr("conformance.worker.allocations._ADDRESSED", ())
    assert try_case(Watched(), make_case(**ORDINARY)).verdict == "pass"
    assert min(offsets) > 0


def test_apples_linker_gets_no_flag_of_gnus(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")
    assert "shlib" not in " ".join(c_script._build("repro.c", "/lib/libconv.dylib", "repro"))


def test_a_fault_of_x86_is_not_expected_on_an_arm_whose_flags_are_unknown():
    case = make_case(in_channels=12, input=[8, 8], kernel=1, stride=2, layout="NHWC")
    systems = ["Windows AMD64", "Darwin arm64"]
    found = [excusing(case, "grad_kernel", "", Machine(s, "", frozenset())) for s in systems]
    assert found == [{"onednn-pointwise-overrun"}, set()]


# CUDA


def test_a_fault_that_needs_no_device_is_expected_on_any():
    machine = Machine("Linux x86_64", "", frozenset(["avx2"]))
    invalid = make_case(**ORDINARY, dilation=0, expect="rejected")
    found = excusing(invalid, "shape", "but execution refuses it", machine, "cuda:0")
    assert found == {"torch-meta-accepts"}
    packed = make_case(in_channels=4, input=[8, 8], kernel=1, stride=2, layout="NHWC")
    assert excusing(packed, "grad_kernel", "", machine, "cuda:0") == set()


def test_an_accelerator_is_asked_for_determinism_before_equal_bits_are_demanded():
    class Atomic(TorchAdapter):
        calls = 0

        def convolve(self, conv, x, w, b):
            self.calls += not torch.are_deterministic_algorithms_enabled()
            return super().convolve(conv, x, w, b) * (1 + 2.0**-23 * (self.calls % 3))

    case, found = make_case(**ORDINARY, data="real", checks=["repeatable"]), []
    for device in "cpu", "cuda:0":
        executor = InProcess(Atomic())
        executor.info = executor.info.model_copy(update={"device": device})
        trial = Trial(case, data_for(case, PLAIN, executor.info, solve), executor).run()
        found.append(trial.checks["repeatable"].verdict)
    assert (found, torch.are_deterministic_algorithms_enabled()) == (["fail", "pass"], False)


def test_tensorflow_turns_tf32_off_and_shares_the_card(tensorflow_adapter):
    class Watched(tensorflow_adapter.TensorFlowAdapter):
        def convolve(self, conv, x, w, b):
            seen.add(tf32())
            return super().convolve(conv, x, w, b)

    os.environ.pop("TF_ENABLE_ONEDNN_OPTS", None)
    seen, tf32 = set(), tensorflow_adapter.tf.config.experimental.tensor_float_32_execution_enabled
    assert try_case(Watched(), make_case(**ORDINARY)).verdict == "pass"
    assert (seen, tf32(), os.environ["TF_FORCE_GPU_ALLOW_GROWTH"]) == ({False}, True, "true")


@needs("jax")
def test_a_worker_of_jax_on_the_cpu_starts_no_other_platform(tmp_path):
    code = (
        "from conformance.backends.jax.adapter import JaxAdapter, jax\n"
        "JaxAdapter({'compilation_cache': False}); print(jax.config.jax_platforms)"
    )
    env = os.environ | {"CONV_CONFORMANCE_CPU": "any", "JAX_PLATFORMS": "cuda,cpu"}
    assert python("-c", code, cwd=tmp_path, env=env).stdout == "cpu\n"


def test_the_extra_and_the_backend_ask_for_the_cuda_that_pytorch_brings():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["optional-dependencies"]["jax-cuda"]
    assert wanted == [*BUILT_IN.backend("jax-cuda").packages] == ["jax[cuda13]"]


# Windows


def test_a_failure_keeps_its_lines_on_a_cp1252_console(tmp_path):
    write_cases(tmp_path / "a.conv.yaml", ORDINARY | {"name": "plain"})
    backend = f"--conv-backend={planted('AlwaysWrong')}"
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = python("-m", "pytest", "a.conv.yaml", backend, cwd=tmp_path, env=env, encoding="cp1252")
    assert (done.returncode, "3->4, 7×6" in done.stdout, "\\n" in done.stdout) == (1, True, False)


def test_a_command_keeps_its_backslashes(tmp_path, monkeypatch):
    command = r'node bin\adapter.mjs "C:\my files\a"'
    (tmp_path / "conformance.yaml").write_text(
        json.dumps({"backends": {"a": {"command": command}}})
    )
    monkeypatch.setattr("sys.platform", "win32")
    words = load_config(root=tmp_path).backend("a").command
    assert words == ("node", r"bin\adapter.mjs", r"C:\my files\a")


def test_a_crash_is_named():
    assert describe_status(3221225477) == "the worker died of an access violation"


def test_a_repeat_line_is_quoted_for_cmd_and_powershell(monkeypatch):
    monkeypatch.setattr("sys.platform", "win32")
    words = ["pytest", r"cases\a.conv.yaml::b[c=1,d=2]", "--conv-backend=torch"]
    assert command_line(words) == r'pytest "cases\a.conv.yaml::b[c=1,d=2]" --conv-backend=torch'
