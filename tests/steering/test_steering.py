"""A run finds the fast paths of a kernel's own code, and says what it did not reach."""

import json
import shlex
import shutil
import subprocess
import sys

import fast_paths
import numpy as np
import pytest
import torch.nn.functional as F
from harness import ROOT, TESTS, cli, python, records
from torch import nn

from conformance import Adapter
from conformance.spec.case import STEERED
from conformance.testing import assert_conforms

POINTWISE = {"op": "conv", "rank": 1, "kernel": 1, "stride": 1, "padding": 0, "groups": 1}
POINTWISE |= {"dtype": "float32", "padding_mode": "zeros", "bias": False, "expect": "none"}
SOURCE = """\
import os

import numpy as np

from conformance import Adapter


class Mine(Adapter):
    def forward(self, conv, x, w, b):
        y = np.einsum("niw,oi->now", x, w[..., 0])
        if conv.in_channels == 21 and conv.out_channels % 13 == 0 and x.shape[2] == 37:
            {path}
        if conv.groups > 1:
            y = None
        return y
"""


def steered(results):
    return [result for result in results if result.file == STEERED]


def project(folder, path):
    (folder / "kernel.py").write_text(SOURCE.format(path=path))
    entry = {"adapter": "kernel.py:Mine", "scope": POINTWISE}
    (folder / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))


def test_every_path_of_a_function_gets_cases_with_other_sizes(capsys):
    shapes = {name: set() for name in [*fast_paths.PATHS, None]}

    def mark(name, result):
        # A probe has zeros, and compares nothing.
        if result.any():
            shapes[name].add(tuple(result.shape))
        return result

    assert_conforms(fast_paths.kernel_with(mark), like=F.conv2d, scope=fast_paths.SCOPE)
    assert [name for name, seen in shapes.items() if not seen] == []
    assert sum(len(seen) > 1 for seen in shapes.values()) >= 10
    assert "branches of its own code" in capsys.readouterr().err


class Planned(nn.Conv1d):
    def __init__(self, *arguments, **keywords):
        super().__init__(*arguments, **keywords)
        self.is_tuned = (self.in_channels, self.out_channels) in {(23, 41), (43, 19)}

    def forward(self, x):
        y = super().forward(x)
        if self.is_tuned and not self.training and x.size(2) * len(x) % 29 == 0:
            return y.roll(1, 1)
        return y


class Tiled(Adapter):
    gradients = ("kernel",)

    def backward(self, conv, x, w, b, dy):
        if (
            x.size > 9000
            and conv.batch == 13
            and conv.out_channels == 23
            and conv.in_channels % 7 == 3
        ):
            x = x * (np.arange(x.shape[2]) > 0)
        return None, np.einsum("niw,now->oi", x, dy).astype("float32")[..., None], None


@pytest.mark.parametrize(
    ("subject", "like", "check"), [(Planned, nn.Conv1d, "reuse"), (Tiled(), None, "grad_kernel")]
)
def test_a_fault_in_a_path_is_caught_only_by_steering(subject, like, check):
    assert not steered(
        assert_conforms(subject, like=like, scope=POINTWISE, quick=True, cover=False)
    )
    with pytest.raises(AssertionError, match=f"1. {check} fail"):
        assert_conforms(subject, like=like, scope=POINTWISE, quick=True)


def test_a_jax_function_is_steered_without_compiling(monkeypatch):
    lax = pytest.importorskip("jax").lax
    monkeypatch.setattr("conformance.testing.asserting.fitted_cases", lambda *_: [])

    def conv(x, w):
        y = lax.conv(x, w, (1,), "VALID")
        return -y if x.shape[1] == 21 and w.shape[0] == 13 else y

    scope = {"rank": 1, "kernel": 5, "dtype": "float32", "bias": True, "batch": 2}
    with pytest.raises(AssertionError, match="21→13"):
        assert_conforms(conv, like=lax.conv_general_dilated, scope=scope, quick=True)


def test_cover_names_what_is_watched_and_given_cases_are_not_steered():
    assert not steered(assert_conforms(Tiled(), scope=POINTWISE, quick=True, cover=[shutil]))
    assert len(assert_conforms(Tiled(), cases={"input": [3], "kernel": 1})) == 1
    with pytest.raises(ValueError, match="cover names absent, which is no file"):
        assert_conforms(Tiled(), scope=POINTWISE, quick=True, cover="absent")


def test_a_worker_gets_the_same_cases_each_time_and_says_what_did_not_run(tmp_path):
    project(tmp_path, "y = y + 0")
    ids = []
    for flags in [], ["-n2"]:
        done = cli("run", "--backend", "mine", "--quick", *flags, cwd=tmp_path)
        assert done.returncode == 0, done.output
        assert "ran 7 of the 8 branches of its own code\n    not run: kernel.py:14\n" in done.output
        ids.append({r["id"] for r in records(tmp_path / "reports/latest") if r["file"] == STEERED})
    assert ids[0] == ids[1] != set()
    assert cli("report", "reports/latest", "--out", "page", cwd=tmp_path).returncode == 0
    assert "not run: kernel.py:14" in (tmp_path / "page/index.html").read_text(encoding="utf-8")


def test_a_crash_in_the_search_is_a_finding_whose_repeat_line_needs_no_search(tmp_path):
    project(tmp_path, "os.abort()")
    assert cli("run", "--backend", "mine", "--quick", cwd=tmp_path).returncode == 1
    crashed = [r for r in records(tmp_path / "reports/latest") if r["verdict"] == "crash"]
    assert {result["file"] for result in crashed} == {STEERED}
    again = python("-m", *shlex.split(crashed[0]["repeat"]), cwd=tmp_path)
    assert (again.returncode, "branches" in again.output) == (1, False)
    assert [r["id"] for r in records(tmp_path / "reports/latest")] == [crashed[0]["id"]]


def test_the_users_own_coverage_has_the_lines_that_ran(tmp_path):
    project(tmp_path, "y = y + 0")
    (tmp_path / "test_own.py").write_text(
        "from kernel import Mine\nfrom conformance.testing import assert_conforms\n"
        f"def test_it():\n    assert_conforms(Mine(), scope={POINTWISE}, quick=True)\n"
    )
    done = python("-m", "pytest", "--cov=kernel", "--cov-report=json", "test_own.py", cwd=tmp_path)
    assert done.returncode == 0, done.output
    report = json.loads((tmp_path / "coverage.json").read_text())
    assert report["files"]["kernel.py"]["missing_lines"] == [14]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads ELF files")
@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_paths_of_a_c_library_are_found(tmp_path, compiler):
    """In CI, the guide to C has one such path."""
    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    flags = shlex.split(cli("cflags", *["--clang"] * (compiler == "clang"), cwd=tmp_path).output)
    flags += [f"-I{ROOT / folder}" for folder in ("backends", "examples/c")]
    source = TESTS / "kernels/fast_paths.c"
    command = [
        compiler,
        "-O2",
        "-shared",
        "-fPIC",
        f'-DLOG="{tmp_path}/log"',
        *flags,
        source,
        "-o",
        "lib.so",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    scope = {"op": "conv", "rank": 2, "dtype": "float32", "multiplications": {"max": 2_000_000}}
    entry = {"library": "lib.so", "scope": scope}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": {"mine": entry}}))
    done = cli("run", "--backend", "mine", cwd=tmp_path)
    assert done.returncode == 1 and "not run: " in done.output, done.output
    assert set((tmp_path / "log").read_text()) == set("123456")


def test_a_library_without_the_flags_is_told_how_to_get_more(tmp_path):
    source, header = ROOT / "examples/c/conv.c", f"-I{ROOT / 'backends'}"
    subprocess.run(
        ["cc", "-shared", "-fPIC", header, source, "-o", tmp_path / "lib.so"], check=True
    )
    done = cli("run", "--backend", "./lib.so", "-k", f"ordinary or {STEERED}", cwd=tmp_path)
    assert done.returncode == 0 and "build it with $(conv-conformance cflags)" in done.output
