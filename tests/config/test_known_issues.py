"""The findings in backends/known_issues/, and what a finding does to a run."""

import dataclasses
import re

import pytest
from harness import BUILT_IN, ORDINARY, ROOT, make_case, planted, python
from packaging.version import Version

from conformance.config.known_issues import FINDINGS, built_in_findings, read_finding
from conformance.generation.bundled import load
from conformance.judging.records import CheckRecord
from conformance.running.known_issue_matcher import KnownIssueMatcher
from conformance.running.machine import Machine
from conformance.running.processes.executor import ExecutorInfo
from conformance.triage import repro
from conformance.triage.bench import Bench

RECORD = """
title: planted
description: A fault.
witness: {backend: torch, case: {input: [3], kernel: 2}}
seen: [torch==2.5.0]
fixed: [torch==2.9.0]
applies: [{backend: torch, when: {kernel: {max: 3}}, checks: [grad_kernel]}]
"""


@pytest.fixture
def finding(tmp_path):
    (tmp_path / "planted.yaml").write_text(RECORD)
    return read_finding(tmp_path / "planted.yaml")


def matcher(finding, backend="torch", version="2.5.0", **about):
    about = ExecutorInfo(versions={"torch": version}, **about)
    return KnownIssueMatcher(
        [finding], BUILT_IN.backend(backend), about, Machine("Linux x86_64", "", frozenset())
    )


def verdict(word):
    return {"grad_kernel": CheckRecord(verdict=word)}


@pytest.mark.parametrize(
    ("version", "device", "holds"),
    [
        ("2.4.1", "cpu", False),
        ("2.5.0+cpu", "cpu", True),
        ("2.8.0", "cpu", True),
        ("2.9.0", "cpu", False),
        ("2.8.0", "cuda:0", False),
    ],
)
def test_a_record_holds_from_the_release_that_showed_it_until_its_fix(
    finding, version, device, holds
):
    found = matcher(finding, version=version, device=device)
    assert bool(found.apply(make_case(**ORDINARY), verdict("fail")).checks) == holds


@pytest.mark.parametrize("intermittent", [False, True])
@pytest.mark.parametrize("check", ["reuse", "repeatable", "second_order"])
def test_an_intermittent_fault_may_show_where_its_calls_are_made_again(
    check, intermittent, tmp_path
):
    (tmp_path / "planted.yaml").write_text(f"{RECORD}intermittent: {intermittent}")
    checks = verdict("pass") | {check: CheckRecord(verdict="fail")}
    found = matcher(read_finding(tmp_path / "planted.yaml")).apply(make_case(**ORDINARY), checks)
    assert found.checks == ({check} if intermittent and check != "second_order" else set())


def test_only_the_witness_makes_a_record_stale(finding):
    assert not matcher(finding).apply(make_case(**ORDINARY), verdict("pass")).disproved
    assert matcher(finding).apply(finding.witness, verdict("pass")).disproved == [finding]
    unsteady = dataclasses.replace(finding, intermittent=True)
    assert not matcher(unsteady).apply(finding.witness, verdict("pass")).disproved


def test_a_users_adapter_is_not_excused_but_told(finding):
    found = matcher(finding, "mine:Adapter", underneath=["torch"])
    excused = found.apply(make_case(**ORDINARY), verdict("fail"))
    assert (excused.checks, excused.resembled) == (set(), [finding])


@pytest.mark.parametrize("finding", built_in_findings(), ids=lambda finding: finding.id)
def test_a_record_is_short_and_covers_its_witness(finding):
    text = next(FINDINGS.glob(f"*/{finding.id}.yaml")).read_text()
    assert len(text.splitlines()) <= 45
    assert "<<" not in text
    assert any(
        rule.names([finding.witness_backend]) and rule.when.holds(finding.witness)
        for rule in finding.rules
    )
    for rule in finding.rules:
        for pattern in rule.backends:
            assert dataclasses.replace(rule, backends=[pattern]).names(BUILT_IN.backends)
    assert all(re.fullmatch(r"[\w-]+==[\w.]+", str(release)) for release in finding.versions)


def test_no_record_excuses_a_wrong_value_in_a_layer_of_a_real_model():
    layers = [case for path in ROOT.glob("cases/models/*.yaml") for case in load(path).cases]
    rules = [(r.id, rule) for r in built_in_findings() for rule in r.rules if not rule.message]
    rules = [(name, rule) for name, rule in rules if "fail" in rule.verdicts]
    assert len(layers) > 100
    # These two are wrong on nearly every 3-D convolution, so on those of the models too.
    wrong = {"tfjs-wasm-3d-input-gradient", "tfjs-wasm-3d-kernel-gradient"}
    # This one was found on a layer of MobileNetV2.
    wrong.add("onednn-sve-depthwise")
    assert {n for n, rule in rules for c in layers if rule.when.holds(c)} == wrong


AVX2, AVX512 = ("avx2",), ("avx2", "avx512f")
POINTWISE = {"in_channels": 4, "out_channels": 16, "input": [8, 8], "kernel": 1, "stride": 2}
LAST = POINTWISE | {"layout": "NHWC"}
TRANSPOSED = {"op": "conv_transpose"}
NO_OUTPUT = {"input": [2, 2], "kernel": 3}
NO_BATCH = ORDINARY | {"batch": 0}
DEPTHWISE = {"in_channels": 3, "groups": "depthwise", "input": [8, 8], "kernel": 2}
SAME_3D = {"input": [6, 1, 1], "kernel": 1, "stride": 3, "padding": "same"}
DILATED_3D = {"input": [1, 2, 3], "kernel": [1, 2, 2], "dilation": [1, 1, 2]}
LONG = {"input": [2100], "kernel": 2100, "dtype": "float16"}
MAPPED_BIAS = {
    "batch": 2,
    "out_channels": 2,
    "input": 3,
    "kernel": 1,
    "bias": True,
    "layout": "NCW",
}
SHAPE, ONE_SIGN = "has the shape [1]", "the sums stop at 256, on data of one sign"


def edge(finding, backend, case, check, other, verdict="fail", detail="", cpu=AVX2):
    """A failure that a finding excuses, and in `other` what to change so that it does not."""
    shown = {"backend": backend, "check": check, "verdict": verdict, "detail": detail, "cpu": cpu}
    name = f"{finding}-{backend}-{'-'.join(other)}"
    return pytest.param(finding, case | shown, case | shown | other, id=name)


def overrun(backend, case, other, **rest):
    return edge("onednn-pointwise-overrun", backend, case, "grad_kernel", other, **rest)


# fmt: off
EDGES = [
    overrun("torch", LAST, {"in_channels": 8, "layout": "native"}),
    overrun("torch", LAST | {"in_channels": 8}, {"layout": "native"}, cpu=AVX512),
    overrun("torch", LAST | {"in_channels": 8}, {"cpu": AVX2}, cpu=AVX512),
    overrun("torch", LAST, {"dtype": "bfloat16"}),
    overrun("torch", POINTWISE | {"kernel_layout": "OHWI"}, {"kernel_layout": "OIHW"}),
    overrun("torch-compile", POINTWISE, {"in_channels": 8}),
    overrun("onednn", LAST, {"layout": "NCHW"}, verdict="timeout"),
    overrun("tensorflow-onednn", POINTWISE, {"layout": "NCHW"}),
    overrun("tensorflow-onednn", POINTWISE | {"layout": "NCHW"}, {"cpu": AVX2}, cpu=AVX512),
    edge("onednn-pointwise-huge-plane", "torch",
         POINTWISE | {"in_channels": 32, "out_channels": 2, "input": [5900, 5900], "wrt": [],
                      "data": "separable"},
         "output", {"in_channels": 128, "input": [2950, 2950]}, "crash", cpu=AVX512),
    edge("kernel-too-large-with-a-stride", "mlx", {"input": [2, 5], "kernel": 3, "stride": 2},
         "output", {"stride": [1, 2]}, detail=SHAPE),
    edge("onnx-export-dtypes", "torch-onnx", ORDINARY | {"dtype": "bfloat16"}, "output",
         {"detail": "the model exports, and ONNX Runtime refuses it: a wrong attribute"},
         detail="Type Error: Type 'tensor(bfloat16)' of input"),
    edge("onnxruntime-transposed-same", "onnxruntime",
         TRANSPOSED | {"input": [3], "kernel": 2, "stride": 3, "padding": "same_lower"}, "output",
         {"detail": "1 of 12 elements"}, detail=SHAPE),
    edge("paddle-empty-output-channels-last", "paddle", NO_OUTPUT | {"layout": "NHWC"}, "output",
         {"detail": "died of SIGSEGV"}, "crash", "died of SIGFPE"),
    edge("paddle-same-ignores-dilation", "paddle", ORDINARY | {"dilation": 2, "padding": "same"},
         "grad_kernel", {"check": "grad_bias"}),
    edge("tensorflow-3d-same-padding", "tensorflow", SAME_3D, "output", TRANSPOSED),
    edge("tensorflow-3d-same-padding", "tensorflow", SAME_3D, "output", {"check": "grad_kernel"}),
    edge("tensorflow-bfloat16-sums", "tensorflow", ORDINARY | {"dtype": "bfloat16", "batch": 40},
         "grad_kernel", {"check": "grad_input"}, detail=ONE_SIGN),
    edge("tensorflow-depthwise-empty-batch", "tensorflow", DEPTHWISE | {"batch": 0},
         "grad_kernel", {"backend": "tensorflow-onednn"}),
    edge("tensorflow-depthwise-stride-and-dilation", "tensorflow",
         DEPTHWISE | {"stride": 2, "dilation": 2}, "output", {"check": "bounds"}),
    edge("tensorflow-depthwise-stride-and-dilation", "tensorflow",
         DEPTHWISE | {"stride": 2, "dilation": 2, "activation": "relu", "bias": True}, "grad_bias",
         {"activation": None}),
    edge("tensorflow-depthwise-stride-and-dilation", "tensorflow",
         DEPTHWISE | {"stride": 2, "dilation": 2, "residual": "after"}, "output", {"dilation": 1},
         "error", "Dimensions must be equal"),
    edge("tensorflow-3d-static-dilation", "tensorflow", DILATED_3D | {"batch_norm": True}, "output",
         {"batch_norm": False}, "error", "Negative dimension size"),
    edge("tensorflow-3d-static-dilation", "tensorflow", DILATED_3D | {"residual": "after"},
         "output", {"dilation": 1}, "error", "Dimensions must be equal"),
    edge("tensorflow-empty-output-gradients", "tensorflow", NO_OUTPUT, "grad_kernel",
         {"check": "grad_input"}),
    edge("tensorflow-empty-output-gradients", "tensorflow", NO_OUTPUT | {"stride": 2},
         "grad_kernel", {"stride": 1}, "crash"),
    edge("tensorflow-float16-taps", "tensorflow", LONG | TRANSPOSED, "output", {"op": "conv"},
         detail=ONE_SIGN),
    edge("tensorflow-onednn-empty-batch", "tensorflow-onednn", NO_BATCH, "output",
         {"check": "grad_input"}, detail=SHAPE),
    edge("tensorflow-onednn-empty-output", "tensorflow-onednn", NO_OUTPUT | {"dtype": "bfloat16"},
         "output", {"cpu": AVX2}, detail=SHAPE, cpu=AVX512),
    edge("tensorflow-vectorized-groups", "tensorflow-onednn",
         ORDINARY | {"in_channels": 4, "groups": 2}, "ensemble", {"batch": 0}, detail="dw: wrong"),
    edge("tfjs-3d-same-padding", "tfjs", SAME_3D, "output", {"verdict": "error"}),
    edge("tfjs-stride-zero", "tfjs", ORDINARY | TRANSPOSED | {"stride": 0, "expect": "rejected"},
         "output", {"check": "bounds"}),
    edge("tfjs-transposed-beyond-the-stride", "tfjs", ORDINARY | TRANSPOSED | {"output_padding": 1},
         "output", {"check": "grad_bias"}),
    edge("tfjs-wasm-empty-output", "tfjs-wasm", NO_BATCH, "grad_bias", {"check": "shape"}),
    edge("tfjs-wasm-same-padding", "tfjs-wasm", SAME_3D | {"input": [6], "kernel": 2}, "output",
         {"check": "grad_input"}),
    edge("torch-compile-restrided-cotangent", "torch-compile",
         ORDINARY | {"memory": {"cotangent": "sliced"}}, "second_order", {"memory": {}}, "error",
         "a leaf Variable that requires grad is being used in an in-place operation"),
    edge("torch-half-precision-sums", "torch", ORDINARY | {"dtype": "bfloat16", "batch": 300},
         "grad_kernel", {"check": "grad_bias"}, detail=ONE_SIGN),
    edge("tvm-empty-batch", "tvm", DEPTHWISE | {"batch": 0}, "grad_kernel", {"check": "output"},
         "error", "The type is not populated"),
    edge("tvm-half-precision-sums", "tvm", LONG, "output", {"kernel": 2000}, detail=ONE_SIGN),
    edge("tvm-transposed-layouts", "tvm", ORDINARY | TRANSPOSED | {"layout": "NHWC"}, "output",
         {"layout": "NCHW"}, "error", "CodeGenVM cannot emit this Relax operator directly"),
    edge("tensorflow-vectorized-bias", "tensorflow-onednn", MAPPED_BIAS, "ensemble",
         {"detail": "dw: 1 of 2 elements"}, "fail", "output: 12 of 36 elements"),
    edge("tensorflow-vectorized-bias", "tensorflow-onednn", MAPPED_BIAS, "per_sample",
         {"verdict": "fail"}, "error", "BiasAddGrad/pfor/Sum"),
    edge("xla-crop-and-pad", "jax", {"input": [5], "kernel": 3, "padding": [[3, 1]]}, "grad_input",
         {"check": "output"}),
    edge("xla-grouped-kernel-gradient-memory", "jax",
         DEPTHWISE | {"in_channels": 16384, "input": [5], "data": "separable"}, "grad_input",
         {"wrt": ["input"]}, "error", "RESOURCE_EXHAUSTED"),
    edge("xla-swapped-operands-abort", "jax", ORDINARY | {"stride": 2, "padding": 1},
         "grad_input", {"padding": 2}, "crash", "algebraic_simplifier.cc:10784"),
    edge("xla-single-pixel-padding", "jax",
         {"batch": 32, "input": [1, 1], "kernel": 1, "stride": 3, "padding": 1}, "grad_kernel",
         {"batch": 16}),
    edge("xla-slow-compilation", "jax",
         {"batch": 130, "out_channels": 8, "input": [5, 4], "kernel": [3, 2]}, "grad_kernel",
         {"cpu": AVX512}, "timeout"),
]
# fmt: on


def excusing(backend, check, verdict, detail, cpu, **keys):
    seen = [str(release).split("==") for r in built_in_findings() for release in r.versions]
    about = ExecutorInfo(versions=dict(sorted(seen, key=lambda pair: Version(pair[1]))))
    found = KnownIssueMatcher(
        built_in_findings(),
        BUILT_IN.backend(backend),
        about,
        Machine("Linux x86_64", "", frozenset(cpu)),
    )
    checks = {check: CheckRecord(verdict=verdict, detail=detail)}
    return {issue.id for issue in found.apply(make_case(**keys), checks).issues}


@pytest.mark.parametrize(("name", "fault", "neighbour"), EDGES)
def test_a_record_excuses_its_fault_and_none_excuses_a_neighbour(name, fault, neighbour):
    assert name in excusing(**fault)
    assert not excusing(**neighbour)


def test_a_findings_report_is_made_on_demand(tmp_path, monkeypatch):
    text = RECORD.replace("backend: torch, case", f"backend: '{planted('KernelInOihw')}', case")
    # The release that was seen gets installed, and one of PyTorch would take gigabytes.
    text = text.replace("torch==2.5.0", "numpy==2.0.0").replace("torch==2.9.0", "numpy==2.1.0")
    (tmp_path / "planted.yaml").write_text(
        text.replace("input: [3], kernel: 2", str(ORDINARY)[1:-1])
    )
    monkeypatch.setattr(
        repro, "built_in_findings", lambda: [read_finding(tmp_path / "planted.yaml")]
    )
    assert (
        repro.report_known_issue(Bench.create(None, None), "planted", None, tmp_path / "bug") == 1
    )
    assert (tmp_path / "bug/issue.md").read_text().startswith("# planted\n\nA fault.\n")
    assert python("bug/repro.py", cwd=tmp_path).returncode == 1


def test_the_findings_are_those_of_the_records():
    written = python(ROOT / "reports/findings.py", cwd=ROOT).stdout
    assert written == (ROOT / "reports/FINDINGS.md").read_text()
