"""Programs that speak the protocol, and the backends oneDNN and TensorFlow.js."""

import json
import re
import shutil
import sys
from dataclasses import replace

import pytest
from harness import BUILT_IN, ORDINARY, ROOT, cli, failing, make_case, python, records

from conformance.config.configuration import load_config
from conformance.errors import InputError
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import Runner, Settings
from conformance.triage.script import write_script

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
ADAPTER = (ROOT / "examples/node/adapter.mjs").read_text()
LINE = {"batch": 2, "in_channels": 3, "out_channels": 2, "input": [7], "kernel": 3, "bias": True}
COMPUTES = "  const [y, dx, dw, db] ="


def configured(folder, command, text=ADAPTER):
    (folder / "adapter.mjs").write_text(text)
    (folder / "conformance.yaml").write_text(
        json.dumps({"backends": {"mine": {"command": command}}})
    )
    return load_config(root=folder).backend("mine")


@needs_node
def test_the_example_adapter_passes(tmp_path):
    configured(tmp_path, "node adapter.mjs")
    done = cli(
        "run",
        "--backend=mine",
        "-k",
        "padding or invalid or non-finite or strides or shapes",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.output
    assert sum(r["verdict"] == "pass" for r in records(tmp_path / "reports/latest")) > 6


@needs_node
@pytest.mark.parametrize(
    ("statement", "verdict", "words"),
    [
        ('writeSync(1, "stray\\nand unfinished"); console.error("noise");', "pass", ""),
        ('throw new Error("planted");', "crash", "planted"),
        ('process.kill(process.pid, "SIGSEGV");', "crash", "SIGSEGV"),
        ("for (;;);", "timeout", "no answer within 2 s"),
        ('writeSync(1, "@conv {\\n");', "error", "malformed"),
        ("return [{}, []];", "error", "malformed"),
        ("w.values.reverse();", "fail", "elements"),
    ],
)
def test_a_command_gets_the_verdicts_of_a_python_worker(statement, verdict, words, tmp_path):
    backend = configured(
        tmp_path, ["node", "adapter.mjs"], ADAPTER.replace(COMPUTES, statement + COMPUTES)
    )
    with Runner(backend, (), Settings(timeout=2)) as runner:
        trial = runner.attempt(make_case(**LINE))
        assert (trial.verdict, words in trial.checks["output"].detail) == (verdict, True)
        if verdict in ("pass", "fail"):
            assert runner.attempt(make_case(**LINE, data="separable")).verdict == verdict
        script = write_script(tmp_path, runner, trial, "output", 1, 60)
    if verdict in ("pass", "fail", "crash"):
        assert python(script, cwd=ROOT).returncode == (verdict != "pass")


@needs_node
def test_a_command_gets_an_activation_only_if_it_offers_to_take_one(tmp_path):
    offering = ADAPTER.replace("protocol: 1,", 'protocol: 1, neighbours: ["activation"],')
    relu = 'if (conv.activation === "relu") y.values = y.values.map((v) => Math.max(v, 0));\n'
    applying = offering.replace("  return [{}, dy ?", relu + "  return [{}, dy ?")
    for text, verdict in (ADAPTER, "unsupported"), (offering, "fail"), (applying, "pass"):
        with Runner(configured(tmp_path, "node adapter.mjs", text), (), Settings()) as runner:
            assert runner.attempt(make_case(**LINE, activation="relu", wrt=[])).verdict == verdict


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"protocol": 2, "operations": ["forward"]}, "it speaks protocol 2"),
        ({"protocol": 1, "operations": ["forward", "backwards"]}, "did you mean 'backward'"),
        ({"protocol": 1, "operations": "forward"}, "operations: Input should be"),
        ({"protocol": 1}, "must list forward"),
    ],
)
def test_a_bad_greeting_is_explained(facts, words, tmp_path):
    reply = "@conv " + json.dumps({"status": "ok", "facts": facts})
    backend = configured(tmp_path, [sys.executable, "-uc", f"input(); print({reply!r}); input()"])
    with pytest.raises(CannotStart, match=words):
        Runner(backend, (), Settings())


def test_a_command_that_is_no_adapter_is_explained(tmp_path):
    for command, words in [
        (["no-such-program"], "cannot run no-such-program"),
        ([sys.executable, "-c", "raise SystemExit('usage')"], "status 1\nusage"),
        ([sys.executable, "-c", "while True: print('y' * 9999)"], "it keeps printing"),
    ]:
        with pytest.raises(CannotStart, match=words):
            Runner(configured(tmp_path, command), (), Settings())
    with pytest.raises(InputError, match="expected a program"):
        configured(tmp_path, [])


def started(name, **options):
    backend = BUILT_IN.backend(name)
    try:
        return Runner(replace(backend, options={**backend.options, **options}), (), Settings())
    except CannotStart as error:
        if not re.search("not installed|cannot run node", str(error)):
            raise
        pytest.skip(f"{name}: {error}")


VARIED = [
    {"bias": True, "padding": "same"},
    {"op": "conv_transpose", "stride": 2, "output_padding": [1, 0], "bias": True},
    {"layout": "NHWC", "kernel_layout": "HWIO", "padding": [[1, 0], [0, 2]]},
    {"layout": "NCHW", "stride": [2, 1]},
    {"groups": "depthwise", "out_channels": 6},
    {"input": [4, 3, 5], "kernel": 2},
    {"input": [9], "kernel": 3, "data": "separable"},
]


def test_onednn_takes_a_kernel_that_is_too_large_to_come_whole():
    case = make_case(in_channels=65537, out_channels=6, input=[5], kernel=3, data="separable")
    with started("onednn") as runner:
        assert runner.attempt(case).verdict == "pass"


@pytest.mark.parametrize("name", ["onednn", "tfjs"])
def test_ordinary_cases_pass_and_their_scripts_run(name, tmp_path):
    with started(name) as runner:
        for keys in VARIED:
            trial = runner.attempt(make_case(**ORDINARY | keys))
            assert (failing(trial), "grad_kernel" in trial.checks) == (set(), True), keys
        script = write_script(tmp_path, runner, trial, "grad_kernel", 1, 60)
    assert python(script, cwd=ROOT).returncode == 0


def test_tfjs_wasm_computes_what_it_has_kernels_for():
    with started("tfjs-wasm") as runner:
        assert failing(runner.attempt(make_case(**ORDINARY, bias=True))) == {"grad_kernel"}


def test_onednn_names_its_implementation_and_can_try_them_all():
    case = make_case(**ORDINARY, groups=1, bias=True)
    with started("onednn") as best, started("onednn", implementations="all") as every:
        one, several = best.run(case), every.run(case)
    assert (one.verdict, several.verdict) == ("pass", "pass")
    assert re.fullmatch(r"forward \S+, backward_data \S+, backward_weights \S+", one.implementation)
    assert several.implementation.startswith(f"{one.implementation}; ")
    assert "ref" in several.implementation
