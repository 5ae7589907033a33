"""Workers from a fork server. The framework is a real one, with planted troubles."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest
from harness import BUILT_IN, ORDINARY, REFERENCE, cli, make_case, needs, write_cases

from conformance.running.lineup import Lineup
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import Runner, Settings

pytestmark = [needs("torch"), pytest.mark.skipif(sys.platform != "linux", reason="Linux only")]

# Python imports this at start-up, so it runs once for each process that is not a fork.
SITE = """
import os, pathlib, sys, threading, time
if sys.orig_argv[1] == "-P":
    here = pathlib.Path(__file__).parent
    with open(here / "starts", "a") as file:
        print(os.getpid(), file=file)
    {extra}
    import torch
    real = torch.nn.functional.conv2d
    def conv2d(x, *arguments, **keys):
        if len(x) == 2:
            print("last words", file=sys.stderr, flush=True)
            os.abort()
        if len(x) == 3:
            (here / "hanging").touch()
            time.sleep(600)
        return real(x, *arguments, **keys)
    torch.nn.functional.conv2d = conv2d
"""


def start(folder, extra=""):
    (folder / "sitecustomize.py").write_text(SITE.format(extra=extra))
    backend = replace(BUILT_IN.backend("torch"), env={"PYTHONPATH": str(folder)})
    return Runner(backend, (), Settings(timeout=3))


def attempt(runner, batch):
    return runner.attempt(make_case(**ORDINARY | {"batch": batch}, checks=["output"]))


def starts(folder):
    return [int(pid) for pid in (folder / "starts").read_text().split()]


def test_crashes_and_hangs_cost_one_import_and_leave_no_process(tmp_path):
    before = psutil.Process().children(recursive=True)
    with start(tmp_path) as runner:
        trials = [attempt(runner, batch) for batch in (1, 2, 1, 3, 1)]
    assert [trial.verdict for trial in trials] == ["pass", "crash", "pass", "timeout", "pass"]
    assert "SIGABRT\nlast words" in trials[1].checks["output"].detail
    assert len(starts(tmp_path)) == 1
    assert psutil.Process().children(recursive=True) == before


def test_a_process_with_threads_is_never_forked(tmp_path):
    thread = "threading.Thread(target=time.sleep, args=[600], daemon=True).start()"
    with start(tmp_path, thread) as runner:
        assert [attempt(runner, batch).verdict for batch in (2, 1)] == ["crash", "pass"]
    assert len(starts(tmp_path)) == 3


def test_a_server_that_is_killed_counts_as_one_killed_worker(tmp_path):
    with start(tmp_path) as runner:
        os.kill(starts(tmp_path)[0], signal.SIGKILL)
        time.sleep(0.5)
        killed, after = attempt(runner, 1), attempt(runner, 1)
    assert "ran out of memory" in killed.checks["output"].detail
    assert after.verdict == "pass"


@pytest.mark.parametrize("reached", [True, False])
def test_the_next_backend_is_imported_early_and_once(tmp_path, reached):
    before = psutil.Process().children(recursive=True)
    (tmp_path / "sitecustomize.py").write_text(SITE.format(extra=""))
    first = BUILT_IN.backend(REFERENCE)
    second = replace(BUILT_IN.backend("torch"), env={"PYTHONPATH": str(tmp_path)})
    with contextlib.closing(Lineup([first, second], (), Settings())) as lineup:
        assert attempt(lineup.runner(first), 1).verdict == "pass"
        deadline = time.monotonic() + 30
        while not (tmp_path / "starts").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        if reached:
            assert attempt(lineup.runner(second), 1).verdict == "pass"
            assert len(starts(tmp_path)) == 1
    assert psutil.Process().children(recursive=True) == before


def test_a_framework_that_cannot_be_imported_says_why(tmp_path):
    with pytest.raises(CannotStart, match="import of torch halted"):
        start(tmp_path, "sys.modules['torch'] = None")


def test_a_hung_worker_and_its_server_do_not_outlive_a_killed_host(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SITE.format(extra=""))
    file = write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY, "batch": 3})
    command = [sys.executable, "-m", "conformance", "run", file, "--backend=torch"]
    env = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stdout=subprocess.DEVNULL) as host:
        while host.poll() is None and not (tmp_path / "hanging").exists():
            time.sleep(0.05)
        children = psutil.Process(host.pid).children(recursive=True)
        host.kill()
    alive = psutil.wait_procs(children, timeout=3)[1]
    assert len(children) == 4
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.slow
def test_an_adapter_that_hangs_on_import_is_announced_and_given_up(tmp_path):
    (tmp_path / "stuck.py").write_text("import time; time.sleep(600)")
    file = write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY})
    done = cli("run", file, "--backend=stuck.py:Stuck", "--timeout=1", cwd=tmp_path, timeout=120)
    assert (done.returncode, "still waiting for stuck.py" in done.stderr) == (2, True)
    assert "hangs while starting" in done.stdout
