"""A standalone script makes the same calls as its adapter, and notices a wrong answer."""

import ast
import json
import re

import pytest
from harness import BUILT_IN, ORDINARY, REFERENCE, TESTS, backend_params, make_case, python

from conformance.checks.registry import REGISTRY
from conformance.running.runner import Runner, Settings
from conformance.triage.script import write_script

VARIED = [
    ({"bias": True, "padding": "same"}, ["output", "grad_bias", "forward_mode", "second_order"]),
    ({"bias": True, "layout": "NHWC"}, ["per_sample", "ensemble"]),
    ({"bias": True, "autocast": "bfloat16"}, ["grad_kernel"]),
    ({"data": "separable", "groups": "depthwise", "out_channels": 6}, ["grad_kernel"]),
    ({"op": "conv_transpose", "stride": 2, "output_padding": [1, 0]}, ["grad_input", "shape"]),
    ({"layout": "NHWC", "kernel_layout": "OHWI", "stride": [2, 1], "padding": 1}, ["grad_kernel"]),
    ({"groups": "depthwise", "out_channels": 6, "dtype": "float64"}, ["grad_kernel"]),
    ({"input": [9], "kernel": 3, "dtype": "bfloat16", "layout": "NWC"}, ["grad_input"]),
    ({"input": [4, 3, 5], "kernel": 2, "wrt": ["kernel"]}, ["grad_kernel", "repeatable"]),
    ({"padding": 1, "padding_mode": "reflect"}, ["grad_input"]),
    (
        {"memory": {"input": "sliced", "kernel": "broadcast", "cotangent": "transposed"}},
        ["grad_input"],
    ),
    ({"input": [60, 50], "data": "real"}, ["grad_kernel"]),
    ({"bias": True, "activation": "silu", "residual": "before"}, ["output", "grad_residual"]),
    ({"batch_norm": True, "separate_padding": [[1, 0], [0, 2]], "wrt": []}, ["output"]),
]
# Running them in one interpreter saves importing the framework for each.
DRIVER = """
import json, runpy, sys
def status(path):
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        return stop.code
    return 0
paths, sys.argv[1:] = sys.argv[1:], []
print("\\n" + json.dumps([status(path) for path in paths]))
"""
NAMES = ["torch", "torch-grad-ops", "tensorflow", "tensorflow-xla", "tensorflow-raw-ops", "jax"]
NAMES += [
    "keras-tensorflow",
    "keras-jax",
    "keras-torch",
    "mlx",
    "paddle",
    "tinygrad",
    "tvm",
    "onnxruntime",
    "onnxscript",
    "torch-onnx",
]
SIBLINGS = ["tensorflow-xla", "tensorflow-raw-ops", "keras-tensorflow", "keras-jax", "keras-torch"]


@pytest.mark.parametrize("name", backend_params("keras-jax"))
@pytest.mark.slow
def test_a_layer_that_refuses_to_be_built_is_right_where_it_may_refuse(name, tmp_path):
    backend = BUILT_IN.backend(name)
    with Runner(backend, (), Settings()) as runner:
        trial = runner.attempt(make_case(input=[2, 2], kernel=3, wrt=[]))
        script = write_script(tmp_path, runner, trial, "output", 1, 60)
    done = python(script, cwd=tmp_path)
    assert (done.returncode, done.stdout.startswith("refused:")) == (0, True)
    script.write_text(script.read_text().replace("keras.layers.Conv2D", "keras.layers.Gone"))
    done = python(script, cwd=tmp_path)
    assert (done.returncode, "AttributeError" in done.stderr) == (1, True)


@pytest.mark.parametrize(
    "name", [*backend_params(*NAMES, slow=SIBLINGS), pytest.param(REFERENCE, id="own")]
)
def test_scripts_agree_with_their_adapter(name, tmp_path):
    backend, expected = BUILT_IN.backend(name), {}
    with Runner(backend, (), Settings(timeout=300)) as runner:
        for number, (keys, wanted) in enumerate(VARIED):
            checks = [check for check in REGISTRY if check in wanted]
            trial = runner.attempt(make_case(**ORDINARY | keys, checks=["output", *checks]))
            for check in checks if "grad_input" not in runner.record.left_out else ["output"]:
                if check in trial.checks and trial.checks[check].verdict == "pass":
                    folder = tmp_path / f"{number}-{check}"
                    folder.mkdir()
                    expected[write_script(folder, runner, trial, check, 1, 60)] = 0
    assert len(expected) >= 4
    for path in list(expected):
        text = path.read_text()
        assert len(text.splitlines()) < (80 if name == "torch-onnx" else 70)
        imports = [
            n for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Import | ast.ImportFrom)
        ]
        assert ("conformance" in "".join(map(ast.unparse, imports))) == (name == REFERENCE)
    path = next(path for path in expected if "\nexpected = " in path.read_text())
    tampered = path.with_name("tampered.py")
    tampered.write_text(re.sub(r"\nexpected = ", "\nexpected = 2 * ", path.read_text()))
    expected[tampered] = 1
    done = python("-c", DRIVER, *expected, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]
    assert dict(zip(expected, json.loads(done.stdout.splitlines()[-1]), strict=True)) == expected


@pytest.mark.parametrize(
    ("fault", "check", "keys"),
    [
        ("output", "output", {}),
        ("misshapen", "shape", {}),
        ("static", "shape", {}),
        ("kernel", "grad_kernel", {"wrt": ["kernel", "bias"], "bias": True}),
        ("raises", "grad_input", {}),
        ("scribbles", "grad_input", {}),
        ("unsteady", "repeatable", {}),
        ("tangent", "forward_mode", {}),
        ("second", "second_order", {}),
        ("accepts", "output", {"groups": 2, "expect": "rejected"}),
        ("accepts", "output", {"kernel": 9}),
    ],
)
def test_the_script_of_a_failing_check_fails_until_the_fault_is_gone(
    fault, check, keys, tmp_path, monkeypatch
):
    monkeypatch.setenv("FAULT", fault)
    backend = BUILT_IN.backend(f"{TESTS / 'kernels/faulty/planted.py'}:Switched")
    with Runner(backend, (), Settings()) as runner:
        trial = runner.attempt(make_case(**ORDINARY | keys, checks=[check]))
        assert trial.checks[check].verdict in ("fail", "error")
        script = write_script(tmp_path, runner, trial, check, 1, 60)
    done = python(script, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (1, fault == "raises")
    monkeypatch.delenv("FAULT")
    assert python(script, cwd=tmp_path).returncode == 0
