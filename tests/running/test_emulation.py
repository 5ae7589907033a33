"""ARM processors under QEMU. The first test to run builds a Python for ARM, with NumPy."""

import shutil
import subprocess
from dataclasses import replace

import pytest
from harness import BUILT_IN, ROOT, TESTS, cli, make_case, records, write_cases

from conformance.model.processors import PROCESSORS
from conformance.running.processes import emulation, environments
from conformance.running.runner import Runner, Settings

COMPILER = "aarch64-linux-gnu-gcc"
SVE = "-march=armv8-a+sve"
ROW = {"batch": 2, "in_channels": 3, "out_channels": 2, "input": [23], "kernel": 3}
emulated = pytest.mark.skipif(
    bool(emulation.lacking()) or not shutil.which(COMPILER),
    reason=f"it needs QEMU and {COMPILER}",
)


def build(folder, *flags):
    command = [COMPILER, "-O2", "-shared", "-fPIC", f"-I{ROOT / 'backends'}", *flags]
    subprocess.run(
        [*command, TESTS / "kernels/arm_conv.c", "-o", "libarm.so"], cwd=folder, check=True
    )
    return str(folder / "libarm.so")


def attempt(library, processor):
    with Runner(BUILT_IN.backend(library).on(processor), (), Settings()) as runner:
        return runner.attempt(make_case(**ROW))


@emulated
def test_a_fault_at_one_vector_length_is_caught_there_alone(tmp_path):
    library = build(tmp_path, SVE, "-DEIGHT_LANES")
    assert attempt(library, "arm-sve256").verdict == "pass"
    write_cases(tmp_path / "a.conv.yaml", ROW | {"name": "row"})
    done = cli("run", "a.conv.yaml", "--backend", library, "--processor=arm-sve512", cwd=tmp_path)
    [result] = records(tmp_path / "reports/latest")
    assert (done.returncode, result["verdict"]) == (1, "fail"), done.output
    assert "emulated arm-sve512" in done.stdout
    assert "--conv-processor=arm-sve512" in result["repeat"]


@emulated
@pytest.mark.slow
@pytest.mark.parametrize("processor", PROCESSORS)
def test_intrinsics_and_guard_pages_on_each_processor(processor, tmp_path):
    assert attempt(build(tmp_path), processor).verdict == "pass"
    overrun = attempt(build(tmp_path, "-DWHOLE_VECTORS"), processor).checks["bounds"]
    assert "read past the end of the input" in overrun.detail
    right = attempt(build(tmp_path, SVE), processor)
    assert right.verdict == ("pass" if "sve" in processor else "crash")
    if "sve" in processor:
        wrong = attempt(build(tmp_path, SVE, "-DEIGHT_LANES"), processor)
        assert wrong.verdict == ("fail" if processor == "arm-sve512" else "pass")


def test_without_qemu_the_error_gives_the_command(monkeypatch):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(environments.CannotStart, match="apt-get install qemu-user"):
        environments.interpreter(BUILT_IN.backend("torch").on("arm-neon"))


@pytest.mark.parametrize("ending", [KeyboardInterrupt, ConnectionError])
def test_a_build_that_ends_early_leaves_nothing(ending, tmp_path, monkeypatch):
    def install_half(folder, version):
        (folder / "bin").mkdir(parents=True)
        raise ending

    monkeypatch.setenv("CONV_CONFORMANCE_CACHE", str(tmp_path))
    monkeypatch.setattr(emulation, "lacking", lambda: None)
    monkeypatch.setattr(emulation, "install_python", install_half)
    backend = replace(BUILT_IN.backend("torch"), requires=("torch==2.10.0",), processor="arm-neon")
    monkeypatch.setattr(environments, "_of_their_day", lambda _, wanted: wanted)
    with pytest.raises((KeyboardInterrupt, environments.CannotStart)):
        environments.interpreter(backend)
    assert [path for path in tmp_path.rglob("*") if path.suffix != ".lock"] == [
        tmp_path / "environments"
    ]
