"""Shared libraries: the header, the examples, planted faults, and repro.c."""

import json
import shlex
import shutil
import subprocess

import pytest
from c_kernels import FAULTS, HALF_TYPES, HEAP_OVERFLOW, LEAKY_RELU, SHORT_INDEX, build, needs_cc
from harness import BUILT_IN, ORDINARY, ROOT, cli, make_case, python, records, write_cases

from conformance.config.configuration import load_config
from conformance.running.runner import Runner, Settings
from conformance.triage.script import run_script, write_script

pytestmark = needs_cc
CASES = [
    {**ORDINARY, "name": "plain", "bias": True},
    {**ORDINARY, "name": "dilated", "dilation": 2, "stride": 2},
    {**ORDINARY, "name": "invalid", "stride": 0, "op": "conv_transpose", "expect": "rejected"},
]


def configured(folder, **keys):
    backends = {"backends": {"mine": {"library": "libconv.so", **keys}}}
    (folder / "conformance.yaml").write_text(json.dumps(backends))
    return load_config(root=folder).backend("mine")


@pytest.mark.parametrize(("compiler", "flags"), [("cc", "-xc -std=c99"), ("c++", "-xc++")])
def test_the_header_compiles(compiler, flags, tmp_path):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "-"]
    header = cli("header", cwd=tmp_path).stdout
    subprocess.run([compiler, *flags.split(), *strict], input=header, text=True, check=True)


@pytest.mark.slow
def test_the_c_example_passes_every_default_case_in_its_scope(tmp_path):
    build(tmp_path)
    configured(tmp_path, scope={"dtype": ["float32", "float64"], "elements": {"max": 100_000}})
    done = cli("run", "--backend=mine", cwd=tmp_path)
    passed = [r for r in records(tmp_path / "reports/latest") if r["verdict"] == "pass"]
    assert done.returncode == 0, done.output
    assert sum("grad_kernel" in result["checks"] for result in passed) > 600


@pytest.mark.skipif(not shutil.which("rustc"), reason="there is no Rust compiler")
@pytest.mark.slow
def test_the_rust_example_passes(tmp_path):
    command = ["rustc", "-O", "--crate-type", "cdylib", ROOT / "examples/rust/conv.rs"]
    subprocess.run(command, cwd=tmp_path, check=True)
    done = cli("run", "--backend", "./libconv.so", "-k", "sample or invalid", cwd=tmp_path)
    assert (done.returncode, " passed" in done.stdout) == (0, True), done.output


# Every third is enough for CI.
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * bool(n % 3)) for n, name in enumerate(FAULTS)],
)
def test_a_planted_fault_is_named_and_repeated_and_shown_by_repro_c(name, tmp_path, capsys):
    fault, check, words = FAULTS[name]
    library = build(tmp_path, fault)
    write_cases(tmp_path / "a.conv.yaml", *CASES)
    assert cli("run", "a.conv.yaml", "--backend", "./libconv.so", cwd=tmp_path).returncode == 1
    result = next(r for r in records(tmp_path / "reports/latest") if r["verdict"] != "pass")
    assert words in json.dumps(result["checks"][check])
    assert python("-m", *shlex.split(result["repeat"]), cwd=tmp_path).returncode == 1

    keys = result["case"] | ({"after": {"stride": 1}} if "needs_earlier" in result else {})
    with Runner(BUILT_IN.backend(library), (), Settings()) as runner:
        script = write_script(tmp_path, runner, runner.attempt(make_case(**keys)), check, 1, 60)
    status, output = run_script(script, runner, 60)
    assert (script.name, status, "FAULT" in output) == ("repro.c", 1, True), output
    build(tmp_path)
    assert run_script(script, runner, 60) == (0, "right")


def test_repro_shrinks_to_the_edge_and_its_c_file_builds_its_own_data(tmp_path, repro):
    library = build(tmp_path, SHORT_INDEX)
    large = {"name": "long", "input": [3, 90_000], "kernel": 1, "batch": 2, "data": "separable"}
    write_cases(tmp_path / "a.conv.yaml", large)
    assert "repro.c shows the fault" in repro(library, seconds=60)
    assert "input: [65537]" in (tmp_path / "repro/case.conv.yaml").read_text()
    script = (tmp_path / "repro/repro.c").read_text()
    assert len(script) < 10_000
    command = next(line for line in script.splitlines() if "./repro" in line).strip(" *")
    build(tmp_path)
    assert subprocess.run(command, shell=True, cwd=tmp_path / "repro").returncode == 0


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_half_types_travel_as_their_bits(dtype, tmp_path):
    case = make_case(**ORDINARY, bias=True, dilation=2, dtype=dtype)
    for faults, status in ([], 0), ([FAULTS["forgets-the-dilation"][0]], 1):
        with Runner(
            BUILT_IN.backend(build(tmp_path, *HALF_TYPES, *faults)), (), Settings()
        ) as runner:
            trial = runner.attempt(case)
            assert trial.verdict == ("fail" if faults else "pass")
            script = write_script(tmp_path, runner, trial, "output", 1, 60)
        assert run_script(script, runner, 60)[0] == status


@pytest.mark.parametrize(("faults", "verdict"), [([], "pass"), ([HEAP_OVERFLOW], "crash")])
def test_a_sanitizer_build_runs_and_its_report_is_shown(faults, verdict, tmp_path):
    library = build(tmp_path, *faults, flags=["-g", "-fsanitize=address"])
    with Runner(BUILT_IN.backend(library), (), Settings()) as runner:
        trial = runner.attempt(make_case(**ORDINARY))
        script = write_script(tmp_path, runner, trial, "output", 1, 60)
    assert trial.verdict == verdict
    for text in trial.checks["output"].detail, run_script(script, runner, 60)[1]:
        assert ("heap-buffer-overflow" in text and "conv.c:" in text) == bool(faults)


def test_options_move_the_axes_and_align_the_buffers(tmp_path):
    build(
        tmp_path,
        (
            "  double *sums = zeros(y,",
            "  if ((uintptr_t)x % 64) abort();\n  double *sums = zeros(y,",
        ),
    )
    for options, keys, verdict in [
        ({}, {}, "crash"),
        ({"alignment": 64}, {}, "pass"),
        ({"alignment": 64, "layout": "NHWC"}, {}, "fail"),
        ({"alignment": 64, "kernel_layout": "HWIO"}, {}, "fail"),
        # With one channel, the orders are the same.
        (
            {"alignment": 64, "layout": "NHWC", "kernel_layout": "HWIO"},
            {"in_channels": 1, "out_channels": 1},
            "pass",
        ),
    ]:
        with Runner(configured(tmp_path, options=options), (), Settings()) as runner:
            assert runner.attempt(make_case(**ORDINARY | keys)).verdict == verdict, options


def test_a_library_without_a_backward_pass_is_forward_only(tmp_path):
    library = build(tmp_path, ("int conv_backward(", "int unused("))
    with Runner(BUILT_IN.backend(library), (), Settings()) as runner:
        assert runner.record.forward_only
        assert runner.attempt(make_case(**ORDINARY)).verdict == "pass"


def test_a_library_may_have_a_backward_pass_alone(tmp_path):
    library = build(tmp_path, ("int conv_forward(", "int unused("))
    with Runner(BUILT_IN.backend(library), (), Settings()) as runner:
        checks = runner.attempt(make_case(**ORDINARY)).checks
    assert (checks["grad_kernel"].verdict, "output" in checks) == ("pass", False)


def test_an_activation_reaches_the_library_and_repro_c(tmp_path):
    case = make_case(**ORDINARY, bias=True, activation={"leaky_relu": 0.25})
    slip = "? 1 : a->parameters[0]", "? 1 : 0"
    for changes, verdict in (
        ([], "unsupported"),
        ([LEAKY_RELU], "pass"),
        ([LEAKY_RELU, slip], "fail"),
    ):
        with Runner(BUILT_IN.backend(build(tmp_path, *changes)), (), Settings()) as runner:
            trial = runner.attempt(case)
            assert trial.verdict == verdict
            if verdict == "fail":
                script = write_script(tmp_path, runner, trial, "grad_bias", 1, 60)
    assert run_script(script, runner, 60)[0] == 1
    build(tmp_path, LEAKY_RELU)
    assert run_script(script, runner, 60) == (0, "right")


def test_a_bad_library_is_explained(tmp_path):
    build(tmp_path, ("int conv_forward(", "int misnamed("), ("int conv_backward(", "int other("))
    (tmp_path / "text.so").write_text("no library")
    for name, words in [
        ("./libconv.so", "does not export conv_forward"),
        ("./text.so", "does not load as a shared library"),
        ("./absent.so", "there is no file"),
    ]:
        done = cli("run", "-k", "ordinary", f"--backend={name}", cwd=tmp_path)
        assert (done.returncode, words in done.output) == (2, True), done.output
