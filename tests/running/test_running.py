"""Whole runs, as a user starts them, on adapters that misbehave."""

import os
import platform
import resource
import shlex
import signal
import socket
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest
from harness import ORDINARY, REFERENCE, ROOT, cli, planted, python, records, write_cases

from conformance.config.configuration import load_config
from conformance.report.results_file import claim


def by_batch(folder, *batches):
    case = {"name": "c", **ORDINARY, "matrix": {"batch": list(batches)}}
    return write_cases(folder / "a.conv.yaml", case).name


def run(folder, *arguments, **options):
    done = cli("run", *arguments, "--report", "out", cwd=folder, **options)
    assert "Traceback" not in done.output
    return done


def configure(folder, adapter, backend="", issue=""):
    text = f"backends:\n  mine: {{adapter: '{planted(adapter)}', {backend}}}\n"
    text += f"known_issues:\n  - {{backend: 'mi*', reason: planted, {issue}}}\n" * bool(issue)
    (folder / "conformance.yaml").write_text(text)


def verdicts(folder):
    return {r["case"]["batch"]: r["verdict"] for r in records(folder / "out")}


def test_each_misbehaviour_gets_its_verdict_and_the_run_goes_on(tmp_path):
    file = by_batch(tmp_path, *range(1, 14))
    done = run(tmp_path, file, "--backend", planted("ByBatch"), "--timeout", 2)
    assert done.returncode == 1
    assert verdicts(tmp_path) == {
        1: "pass", 2: "crash", 3: "crash", 4: "timeout", 5: "error", 6: "pass", 7: "fail",
        8: "crash", 9: "error", 10: "unsupported", 11: "error", 12: "crash", 13: "pass",
    }  # fmt: skip
    for text in "SIGABRT", "SIGSEGV", "out of memory", "malformed", "must return 3 values":
        assert text in done.stdout
    assert "flood" not in done.output
    assert not any(result["intermittent"] for result in records(tmp_path / "out"))
    assert records(tmp_path / "out", "end")[0]["counts"]["crash"] == 4


@pytest.mark.parametrize("workers", ["0", "2"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_an_interrupted_run_keeps_its_results_and_leaves_no_process(tmp_path, sent, workers):
    command = [sys.executable, "-m", "conformance", "run", by_batch(tmp_path, 1, 4, 13, 14)]
    command += ["--backend", planted("ByBatch"), "--report", "out", "-n", workers]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline and not (
            (tmp_path / "hanging").exists() and 1 in verdicts(tmp_path)
        ):
            time.sleep(0.05)
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, sent)
        output = process.communicate(timeout=60)[0]
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert children
    assert process.returncode not in (0, 1)
    assert "Traceback" not in output
    assert verdicts(tmp_path)[1] == "pass"
    assert records(tmp_path / "out", "end") == []


def test_a_failure_caused_by_an_earlier_case_names_that_case(tmp_path):
    configure(tmp_path, "Poisoned")
    assert run(tmp_path, by_batch(tmp_path, 2, 3, 4), "--backend", "mine").returncode == 1
    results = records(tmp_path / "out")
    assert [r["verdict"] for r in results] == ["pass", "fail", "pass"]
    assert (results[1]["needs_earlier"], results[1]["intermittent"]) == ([results[0]["id"]], False)


@pytest.mark.parametrize(
    ("options", "issue"),
    [("options: {loud: true}", ""), ("", "verdicts: [fail, crash], intermittent: true")],
)
def test_a_worker_that_a_known_issue_may_have_damaged_is_replaced(tmp_path, options, issue):
    configure(tmp_path, "Poisoned", options, f"when: {{batch: 2}}, {issue}")
    assert run(tmp_path, by_batch(tmp_path, 2, 3), "--backend", "mine").returncode == 0
    assert verdicts(tmp_path)[3] == "pass"


@pytest.mark.parametrize(("method", "verdict"), [("forward", "crash"), ("output_shape", "pass")])
def test_a_repeat_blames_no_other_check_for_a_known_overrun(tmp_path, method, verdict):
    issue = "checks: [grad_kernel], verdicts: [crash], intermittent: true"
    configure(tmp_path, "DiesLater", f"options: {{dies_in: {method}}}", issue)
    file = write_cases(tmp_path / "a.conv.yaml", {"name": "c", **ORDINARY, "repeat": 2})
    assert run(tmp_path, file, "--backend", "mine").returncode == 0
    assert list(verdicts(tmp_path).values()) == [verdict]


def test_an_adapter_that_fails_everything_is_not_restarted_for_every_case(tmp_path):
    run(tmp_path, by_batch(tmp_path, *range(1, 41)), "--backend", planted("AlwaysWrong"))
    assert set(verdicts(tmp_path).values()) == {"fail"}
    assert len((tmp_path / "starts").read_text().split()) < 10


@pytest.mark.parametrize(
    ("issue", "flags", "status", "text"),
    [
        ("checks: [grad_kernel], when: {kernel: {max: 3}}", [], 0, "1 xfailed"),
        ("checks: [grad_kernel]", ["--no-known-issues"], 1, "scaled by 2"),
        ("checks: [grad_input]", [], 1, "stale known issue"),
        ("when: {kernel: 3}", [], 1, "1 failed"),
        ("verdicts: [crash]", [], 1, "1 failed"),
        ("versions: numpy<1", [], 1, "1 failed"),
        ("cpu: imaginary", [], 1, "1 failed"),
        ("cpu_without: imaginary", [], 0, "1 xfailed"),
        ("when: {kernal: 3}", [], 2, "conformance.yaml:4: unknown key 'kernal'"),
    ],
)
def test_known_issues_excuse_only_what_they_name(tmp_path, issue, flags, status, text):
    configure(tmp_path, "AlwaysWrong", issue=issue)
    done = run(tmp_path, by_batch(tmp_path, 1), "--backend", "mine", *flags)
    assert (done.returncode, text in done.output) == (status, True)


@pytest.mark.parametrize(
    ("flags", "applies"), [({"avx2"}, True), ({"avx2", "avx512f"}, False), ({"sve"}, False)]
)
def test_a_known_issue_can_leave_out_a_processor(tmp_path, flags, applies):
    configure(tmp_path, "AlwaysWrong", issue="cpu: avx2, cpu_without: [AVX512F, amx_bf16]")
    config = load_config(tmp_path / "conformance.yaml")
    assert config.known_issues[-1].rules[0].fits(flags, "x86_64") == applies


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc fills fresh memory")
def test_a_gradient_that_is_never_written_does_not_pass_for_zeros(tmp_path):
    case = {"name": "c", **ORDINARY, "dtype": "float64", "matrix": {"batch": [0, 1]}}
    run(tmp_path, write_cases(tmp_path / "a.conv.yaml", case), "--backend", planted("Unwritten"))
    assert verdicts(tmp_path) == {0: "fail", 1: "pass"}


def test_scope(tmp_path):
    configure(tmp_path, "ByBatch", "scope: {batch: [1, 10], rank: 2}")
    done = run(tmp_path, by_batch(tmp_path, 1, 2, 10), "--backend", "mine")
    assert "1 deselected" in done.stdout
    assert verdicts(tmp_path) == {1: "pass", 10: "fail"}


@pytest.mark.parametrize(
    ("adapter", "status", "verdict", "text"),
    [
        ("ForwardOnly", 0, "pass", "(forward only)"),
        ("NoGradients", 1, "unsupported", "no gradient was checked"),
        ("Nothing", 1, "unsupported", "nothing was checked"),
    ],
)
def test_partial_adapters(tmp_path, adapter, status, verdict, text):
    done = run(tmp_path, by_batch(tmp_path, 1), "--backend", planted(adapter))
    assert (done.returncode, verdicts(tmp_path), text in done.stdout) == (
        status,
        {1: verdict},
        True,
    )


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_bad_case_file_exits_2_and_keeps_earlier_results(tmp_path, workers):
    run(tmp_path, by_batch(tmp_path, 1), "--backend", REFERENCE)
    (tmp_path / "b.conv.yml").write_text("cases:\n  - name: a\n    inptu: [3]\n")
    done = run(tmp_path, ".", "--backend", REFERENCE, "-n", workers)
    assert done.returncode == 2
    assert "b.conv.yml:3: unknown key 'inptu'; did you mean 'input'?" in done.output
    assert verdicts(tmp_path) == {1: "pass"}


def test_a_bad_selection_exits_2_and_keeps_earlier_results(tmp_path):
    file = by_batch(tmp_path, 1)
    run(tmp_path, file, "--backend", REFERENCE)
    for flags in ["-k", "a=("], ["-k", "typo", "--shard", "1/1"]:
        assert run(tmp_path, file, "--backend", REFERENCE, *flags).returncode == 2
        assert verdicts(tmp_path) == {1: "pass"}


def test_a_backend_that_cannot_start_does_not_stop_the_others(tmp_path):
    configure(tmp_path, "ByBatch", "modules: [no_such_framework], packages: [some-framework]")
    backends = ["--backend", "mine", "--backend", planted("Absent"), "--backend", REFERENCE]
    done = run(tmp_path, by_batch(tmp_path, 1), *backends)
    assert done.returncode == 2
    assert "pip install some-framework" in done.stdout
    assert "no subclass of conformance.Adapter named Absent" in done.stdout
    assert verdicts(tmp_path) == {1: "pass"}


def test_a_failure_is_kept_when_the_worker_cannot_start_again(tmp_path):
    done = run(tmp_path, by_batch(tmp_path, 1, 2), "--backend", planted("StartsOnce"))
    assert (done.returncode, verdicts(tmp_path)) == (2, {1: "fail"})
    assert "cannot start: no reason given" in done.stdout


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        ("modules: [no.such], packages: [some]", "pip install some"),
        ("modules: [absent], packages: [my kernels]", "conformance.yaml:2: packages: expected"),
    ],
)
def test_what_a_backend_needs_is_named_without_a_traceback(tmp_path, keys, text):
    configure(tmp_path, "ByBatch", keys)
    done = run(tmp_path, by_batch(tmp_path, 1), "--backend", "mine")
    assert (done.returncode, text in done.output) == (2, True)


def test_a_first_case_that_the_oracle_cannot_solve_leaves_the_run_incomplete(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "from conformance.running import runner\n"
        "def solve(*_, **__): raise MemoryError\n"
        "runner.Answers.solve = solve\n"
    )
    flags = f"--conv-backend={REFERENCE}", "--conv-report=out"
    done = python("-m", "pytest", by_batch(tmp_path, 1), *flags, cwd=tmp_path)
    assert (done.returncode, "got no verdict" in done.stdout) == (2, True)
    assert records(tmp_path / "out", "end") == []


def test_the_repeat_line_repeats_the_failure_whatever_the_case_is_called(tmp_path):
    name = "it's $(touch pwned) a::b [x] é"
    write_cases(tmp_path / "my cases.conv.yaml", *({"name": n, **ORDINARY} for n in (name, "b")))
    run(tmp_path, ".", "--backend", planted("AlwaysWrong"), "--junitxml", "junit.xml")
    command = records(tmp_path / "out")[0]["repeat"]
    again = subprocess.run(
        f"{shlex.quote(sys.executable)} -m {command}", shell=True, cwd=tmp_path, capture_output=True
    )
    assert b"1 failed in" in again.stdout
    assert not (tmp_path / "pwned").exists()
    junit = {
        p.get("name"): p.get("value")
        for p in ElementTree.parse(tmp_path / "junit.xml").iter("property")
    }
    assert (junit["verdict"], junit["diagnosis"]) == (
        "fail",
        "grad_kernel: the values are scaled by 2",
    )


def test_the_repeat_line_finds_the_configuration_for_a_bundled_case(tmp_path):
    configure(tmp_path, "AlwaysWrong")
    run(tmp_path, "--backend", "mine", "-k", "transposed-pointwise-overrun")
    words = shlex.split(records(tmp_path / "out")[0]["repeat"])
    assert words[1].startswith("cases/core/hunted.conv.yaml::")
    for workers in "-n0", "-n1":
        assert "1 failed in" in python("-m", *words, workers, cwd=tmp_path).stdout
    assert records(tmp_path / "reports/latest")[0]["repeat"] == shlex.join(words)


def test_shards_xdist_and_a_socket_gateway_give_the_results_of_one_serial_run(tmp_path):
    def results(name, *flags):
        python(
            "-m", "pytest", "--pyargs", "conformance.cases", "-k", "ordinary or plain-strides",
            f"--conv-backend={planted('StridedTail')}", f"--conv-report={name}", *flags,
            cwd=tmp_path,
        )  # fmt: skip
        assert records(tmp_path / name, "end")
        return records(tmp_path / name)

    def ordered(results):
        return sorted(results, key=lambda result: (result["file"], result["name"]))

    serial = ordered(results("serial"))
    assert len(serial) > 20
    shards = [r for n in (1, 2, 3) for r in results(f"shard{n}", f"--conv-shard={n}/3")]
    assert ordered(shards) == serial
    assert ordered(results("two", "-n2", "--dist=loadgroup")) == serial
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as server:
        try:
            assert any(b"Entering Accept loop" in line for line in server.stdout)
            remote = results("remote", "-d", f"--tx=socket={address}//chdir={tmp_path}")
        finally:
            server.kill()
    assert ordered(remote) == serial


def test_files_outside_the_root_with_the_same_names_stay_apart(tmp_path):
    for name in "one", "two", "root":
        (tmp_path / name).mkdir()
        by_batch(tmp_path / name, 1, 2)
    run(tmp_path / "root", "../one", "../two", "--backend", REFERENCE, "-n", "2")
    assert len({(r["file"], r["name"]) for r in records(tmp_path / "root/out")}) == 4


def test_report_folders_that_cannot_be_used(tmp_path):
    file = by_batch(tmp_path, 1)
    run(tmp_path, file, "--backend", REFERENCE)
    lock = claim(tmp_path / "out")
    done = run(tmp_path, file, "--backend", planted("AlwaysWrong"))
    lock.release()
    assert (done.returncode, "another run is writing" in done.stdout) == (2, True)
    assert verdicts(tmp_path) == {1: "pass"}
    done = cli("run", file, "--backend", REFERENCE, "--report", f"{file}/out", cwd=tmp_path)
    assert (done.returncode, "cannot write to the report folder" in done.stdout) == (2, True)


def test_a_full_disk_stops_the_run_and_keeps_finished_results(tmp_path):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    done = run(tmp_path, by_batch(tmp_path, *range(1, 21)), "--backend", REFERENCE, preexec_fn=fill)
    assert (done.returncode, "The results so far are kept" in done.stdout) == (2, True)
    assert 0 < len(verdicts(tmp_path)) < 20
    done = cli("report", "out", "--out", "pages", cwd=tmp_path)
    assert (done.returncode, "unfinished" in done.stderr) == (2, True)


def test_collecting_imports_no_framework(tmp_path):
    code = (
        "import pytest, sys; pytest.main(['--co', '-qq', 'cases', '--conv-backend', sys.argv[1]]);"
    )
    code += "print({'torch', 'tensorflow', 'jax', 'keras'} & set(sys.modules))"
    assert python("-c", code, REFERENCE, cwd=ROOT).stdout.endswith("set()\n")


def test_a_finished_item_keeps_one_report_and_can_still_be_run_again(tmp_path):
    (tmp_path / "conftest.py").write_text(
        "def pytest_collection_finish(session):\n"
        "    global first\n"
        "    first = session.items[0]\n"
        "    session.items *= 2\n"
        "def pytest_terminal_summary(terminalreporter):\n"
        "    reports = sum(map(len, terminalreporter.stats.values()))\n"
        "    print(reports, 'reports,', vars(first).get('case'))\n"
    )
    flags = [f"--conv-backend={REFERENCE}", "--conv-report=out"]
    done = python("-m", "pytest", by_batch(tmp_path, 1, 2, 3), *flags, cwd=tmp_path)
    assert (done.returncode, "6 reports, None" in done.stdout) == (0, True)
    assert [result["case"]["batch"] for result in records(tmp_path / "out")] == [1, 2, 3] * 2
