"""The adapters on the real frameworks. No test here relies on a framework's fault being present."""

import json
import os
import re
from dataclasses import replace

import pytest
from harness import (
    BUILT_IN,
    ORDINARY,
    PLAIN_CHECKS,
    ROOT,
    TESTS,
    backend_params,
    failing,
    make_case,
    needs,
    python,
    verdicts,
)

from conformance.config.configuration import DEFAULT_BACKENDS
from conformance.generation.bundled import load
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import Runner, Settings

CPU = [name for name in BUILT_IN.backends if not re.search("cuda|^onednn|^tfjs", name)]
SIBLINGS = ["keras-tensorflow-onednn", "tensorflow-convolution", "torch-compile-dynamic"]
SIBLINGS += ["tensorflow-xla-onednn", "tensorflow-raw-ops"]
CAUSAL = {"in_channels": 4, "groups": "depthwise", "input": [9], "kernel": 3, "padding": "causal"}
NO_SECOND_ORDER = {"torch-compile"}
NO_FORWARD_MODE = {"mlx"}


def start(name, **changes):
    return Runner(replace(BUILT_IN.backend(name), **changes), (), Settings(timeout=300))


@pytest.mark.parametrize("name", backend_params(*CPU, slow=SIBLINGS))
def test_an_ordinary_case_passes_every_check_that_the_backend_has(name):
    with start(name) as runner:
        keys = CAUSAL if name in ("fla", "onnxruntime-causal") else ORDINARY
        trial = runner.attempt(make_case(**keys, bias=True, checks=PLAIN_CHECKS))
        expected = dict.fromkeys(set(PLAIN_CHECKS) - {"bounds", *runner.record.left_out}, "pass")
        expected |= {"second_order": "unsupported"} if name in NO_SECOND_ORDER else {}
        expected |= {"forward_mode": "unsupported"} if name in NO_FORWARD_MODE else {}
        assert verdicts(trial) == expected
        assert re.search(r"(?i)conv", trial.call)
        if name in (*DEFAULT_BACKENDS, "tvm"):
            check_the_first_reports(name, runner)
        if name in ("torch", "torch-no-onednn", "jax"):
            check_that_rounding_raises_no_alarm(runner)


def check_the_first_reports(name, runner):
    files = ["shuffled-kernel-gradient", "transposed-pointwise", "transposed-layer-backward"]
    for file in files[1:2] if name == "tvm" else files:
        for case in load(ROOT / f"cases/reported/{file}.conv.yaml").cases:
            if case.expect == "rejected":
                continue
            trial = runner.attempt(case)
            assert verdicts(trial)["output"] == "pass", case.name
            assert trial.verdict == ("unsupported" if name == "tvm" else "pass"), case.name


def check_that_rounding_raises_no_alarm(runner):
    """At batch 16 without oneDNN, PyTorch takes NNPACK where the processor allows."""
    sizes = {"batch": 16, "in_channels": 16, "out_channels": 16, "input": [12, 14], "kernel": 3}
    for dtype in "float64", "float32", "float16", "bfloat16":
        failed = failing(runner.attempt(make_case(**sizes, dtype=dtype, bias=True)))
        # JAX sums this one in bfloat16, which is a recorded fault.
        recorded = {"grad_bias"} if (runner.backend.name, dtype) == ("jax", "bfloat16") else set()
        assert failed <= recorded, dtype


@needs("torch")
def test_torch_compile_that_runs_eagerly_is_an_error():
    with start("torch-compile", env={"TORCHDYNAMO_DISABLE": "1"}) as runner:
        trial = runner.attempt(make_case(**ORDINARY))
    assert trial.verdict == "error"
    assert re.search("fell back to eager|no compiled frames", trial.checks["output"].detail)


@needs("tensorflow")
def test_xla_that_runs_eagerly_is_an_error(tmp_path):
    (tmp_path / "eager.py").write_text(
        "import tensorflow as tf\n"
        "from conformance.backends.tensorflow.variants import TensorFlowXlaAdapter as Eager\n"
        "tf.config.run_functions_eagerly(True)\n"
    )
    with start("tensorflow-xla", adapter=f"{tmp_path}/eager.py:Eager") as runner:
        trial = runner.attempt(make_case(**ORDINARY))
    assert trial.verdict == "error"
    assert "ran eagerly" in trial.checks["output"].detail


@needs("tensorflow")
def test_groups_in_3d_have_the_same_verdict_once_they_are_fused():
    keys = {"in_channels": 4, "out_channels": 4, "groups": 2, "input": [3, 3, 3], "kernel": 2}
    keys |= {"bias": True, "wrt": []}
    with start("tensorflow-onednn") as runner:
        plain = runner.attempt(make_case(**keys))
        fused = runner.attempt(make_case(**keys, activation="relu"))
    assert fused.verdict == plain.verdict
    assert plain.verdict in ("pass", "unsupported")


@needs("tvm")
def test_an_internal_error_of_tvm_is_no_refusal():
    keys = {"in_channels": 2, "out_channels": 3, "input": [4, 4], "kernel": 3, "wrt": []}
    with start("tvm") as runner:
        trial = runner.attempt(make_case(op="conv_transpose", layout="NHWC", **keys))
    # A release that mends the fault passes.
    if trial.verdict != "pass":
        assert trial.verdict == "error"
        assert "CodeGenVM cannot emit" in trial.checks["output"].detail


@pytest.mark.parametrize("name", backend_params("torch-compile-cuda", "jax-cuda"))
def test_without_a_gpu_the_cuda_backends_say_so(name):
    with pytest.raises(CannotStart, match=r"(?i)finds no cuda device"):
        start(name, env={"CUDA_VISIBLE_DEVICES": ""})


@needs("torch")
def test_only_the_requested_gradients_are_computed_and_views_are_real(tmp_path):
    (tmp_path / "spy.py").write_text(
        "from conformance.backends.torch.adapter import TorchAdapter\n"
        "class Spy(TorchAdapter):\n"
        "    def convolve(self, conv, x, w, b):\n"
        "        assert not x.requires_grad and not b.requires_grad\n"
        "        assert x.stride()[-1] == 6 and x.stride()[1] == 1 and w.stride()[0] == 0\n"
        "        return super().convolve(conv, x, w, b)\n"
    )
    memory = {"input": "sliced", "kernel": "broadcast"}
    case = make_case(**ORDINARY, bias=True, wrt=["kernel"], memory=memory, layout="NHWC")
    with start("torch", adapter=f"{tmp_path}/spy.py:Spy") as runner:
        assert verdicts(runner.attempt(case)) == dict.fromkeys(
            ["shape", "output", "grad_kernel"], "pass"
        )


@needs("torch")
def test_a_backward_pass_without_a_graph_has_no_second_order(tmp_path):
    (tmp_path / "raw.py").write_text(
        "from conformance.backends.torch.adapter import TorchAdapter\n"
        "class Raw(TorchAdapter):\n"
        "    def pullback(self, *given):\n"
        "        return [g.detach() for g in super().pullback(*given)]\n"
    )
    with start("torch", adapter=f"{tmp_path}/raw.py:Raw") as runner:
        for wrt in ["kernel"], ["input", "kernel"]:
            case = make_case(**ORDINARY, wrt=wrt, checks=["grad_kernel", "second_order"])
            found = verdicts(runner.attempt(case))
            assert found == {"grad_kernel": "pass", "second_order": "unsupported"}


@needs("jax")
def test_further_draws_cost_jax_no_compilation(tmp_path):
    with start("jax", env={"CONV_CONFORMANCE_CACHE": str(tmp_path)}) as runner:
        assert (
            runner.attempt(make_case(**ORDINARY, data=["integers", "real", "ramp"])).verdict
            == "pass"
        )
    assert len(list(tmp_path.glob("jax/*/jit_*"))) == 2


@needs("tensorflow")
def test_custom_rules_fail_as_plain_convolution_and_pass_once_declared():
    env = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": "0", "PYTHONPATH": str(TESTS)}
    done = python("kernels/custom_rules.py", cwd=TESTS, env=env)
    rules = ["channel-transpose", "spatial-flip", "masked", "quantised"]
    expected = dict.fromkeys(rules, ["fail", "pass"]) | {"swift": ["error", "fail", "pass"]}  # noqa: RUF024
    assert json.loads(done.stdout) == expected


@pytest.mark.parametrize(
    ("name", "planted", "channels"),
    [
        pytest.param("tensorflow", "Overruns", 3, marks=needs("tensorflow")),
        pytest.param("tensorflow", "OverrunsAsOnAGpu", 32, marks=needs("tensorflow")),
        pytest.param("jax", "Overruns", 3, marks=needs("jax")),
    ],
)
def test_the_guards_lie_round_the_memory_that_the_framework_uses(name, planted, channels):
    keys = ORDINARY | {"in_channels": channels, "checks": ["output"]}
    backend = BUILT_IN.backend(f"{TESTS / 'kernels/faulty/overruns.py'}:{planted}")
    backend = replace(backend, env={"BASE": BUILT_IN.backend(name).adapter})
    with Runner(backend, (), Settings(timeout=300)) as runner:
        for dtype in "float32", "bfloat16":
            right, wrong = (
                runner.attempt(make_case(**keys | {"batch": n}, dtype=dtype)) for n in (1, 2)
            )
            assert right.verdict == "pass"
            assert "1 past the end of the input" in wrong.checks["bounds"].detail
