"""No command replaces a file that is not its own, or drops what it has found."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
from harness import ORDINARY, REFERENCE, cli, planted, python, records, write_cases
from reference import Reference

from conformance.generation.bundled import load
from conformance.testing import assert_conforms

CASE = {"name": "a", **ORDINARY, "in_channels": 12, "stride": 2}
WRONG = f"--backend={planted('StridedTail')}"


def contents(folder):
    return {p: p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != ".lock"}


@pytest.mark.parametrize(
    "command",
    [
        ["run", "case.conv.yaml", f"--backend={planted('Typo')}", "--report=one"],
        ["run", "case.conv.yaml", WRONG, "--junitxml=case.conv.yaml"],
        ["run", "case.conv.yaml", WRONG, "--junitxml=own/index.html"],
        ["run", "case.conv.yaml", WRONG, "--write-baseline=case.conv.yaml"],
        ["run", "case.conv.yaml", WRONG, "--report=own"],
        ["repro", "case.conv.yaml", WRONG, "--out=."],
        ["repro", "case.conv.yaml", WRONG, "--out=own"],
        ["hunt", WRONG, "--out=case.conv.yaml/below"],
        ["report", "one", "--out=two"],
        ["report", "one", "--out=own"],
        ["report", "one", "--out=pages", "--junitxml=case.conv.yaml"],
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
def test_a_command_that_would_lose_a_file_stops_first(workplace, command):
    before = contents(workplace)
    done = cli(*command, cwd=workplace)
    assert (done.returncode, "Traceback" in done.output) == (2, False)
    assert contents(workplace) == before


def test_pytests_own_junit_flag_spares_a_case_file(workplace):
    before = contents(workplace)
    flags = "-pno:cacheprovider", "--junitxml=case.conv.yaml"
    assert python("-m", "pytest", "case.conv.yaml", *flags, cwd=workplace).returncode
    assert contents(workplace) == before


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workplace")
    write_cases(folder / "case.conv.yaml", CASE)
    for name in "one", "two":
        cli("run", "case.conv.yaml", "--backend", REFERENCE, "--report", name, cwd=folder)
    assert cli("report", "two", "--out=two", cwd=folder).returncode == 0
    assert records(folder / "two")
    (folder / "own").mkdir()
    for name in "index.html", "issue.md", "results.jsonl":
        (folder / "own" / name).write_text("the user's own")
    return folder


@pytest.mark.parametrize("command", [["repro", "a.conv.yaml"], ["hunt", "--minutes=60"]])
def test_ctrl_c_while_shrinking_keeps_the_finding(tmp_path, command):
    write_cases(tmp_path / "a.conv.yaml", CASE)
    words = [sys.executable, "-m", "conformance", *command, WRONG, "--out=out"]
    with subprocess.Popen(
        words, cwd=tmp_path, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        assert any("still fails" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.stderr.read()
    (found,) = (tmp_path / "out").rglob("case.conv.yaml")
    assert (process.returncode, len(load(found).cases)) == (130, 1)
    assert python(found.with_name("repro.py"), cwd=tmp_path).returncode == 1


def test_a_console_without_arrows_still_gets_the_report(tmp_path):
    write_cases(tmp_path / "a.conv.yaml", CASE)
    (tmp_path / "conformance.yaml").write_text(
        "backends: {torch: &no {modules: [absent]}, jax: *no, tensorflow: *no, "
        "tensorflow-onednn: *no}"
    )
    env = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = cli("repro", "a.conv.yaml", WRONG, cwd=tmp_path, env=env, errors="replace")
    assert (done.returncode, "repro.py shows the fault" in done.stdout) == (1, True)


def test_a_ctrl_c_that_some_code_drops_is_raised_again():
    class Swallows(Reference):
        def forward(self, *arguments):
            with contextlib.suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
            return super().forward(*arguments)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            assert_conforms(Swallows, cases=ORDINARY)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        assert_conforms(Reference, cases=ORDINARY)
    finally:
        signal.signal(signal.SIGINT, before)
