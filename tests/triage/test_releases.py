"""Reports replayed on the releases that they were made against. These download gigabytes."""

import json

import pytest
from harness import ROOT, cli, python, records

pytestmark = [pytest.mark.releases, pytest.mark.timeout(3600)]
REPORTED = ROOT / "cases/reported"
TOO_LARGE = REPORTED / "kernel-larger-than-input.conv.yaml"
OLD_KERAS = ["tensorflow-cpu==2.16.1", "keras==3.1.1"]


@pytest.fixture(autouse=True)
def kept_environments(monkeypatch):
    monkeypatch.delenv("CONV_CONFORMANCE_CACHE")


def verdicts(folder, file, *flags, report="out", **backend):
    (folder / "conformance.yaml").write_text(json.dumps({"backends": {"it": backend}}))
    cli("run", file, "--backend=it", "--no-known-issues", f"--report={report}", *flags, cwd=folder)
    return [result["verdict"] for result in records(folder / report)]


def test_the_kernel_larger_than_its_input_needs_onednn(tmp_path):
    for backend, verdict in ("keras-tensorflow-onednn", "fail"), ("keras-tensorflow", "pass"):
        assert verdicts(tmp_path, TOO_LARGE, extends=backend, requires=OLD_KERAS) == [verdict]


def test_its_script_shows_the_fault_on_the_reported_release_and_not_on_the_pinned_one(tmp_path):
    assert "repro.py shows the fault" in cli("repro", TOO_LARGE, cwd=tmp_path).stdout
    assert python("repro/repro.py", cwd=tmp_path).stdout.startswith("refused:")


def test_the_shuffled_gradient_is_right_on_linux_under_python_3_8(tmp_path):
    backend = {"extends": "tensorflow", "requires": ["tensorflow-cpu==2.4.0"], "python": "3.8"}
    file = REPORTED / "shuffled-kernel-gradient.conv.yaml"
    assert verdicts(tmp_path, file, **backend) == ["pass", "pass"]
    assert records(tmp_path / "out", "backend")[0]["versions"]["python"].startswith("3.8.")


def test_bfloat16_is_unsupported_in_tensorflow_2_4(tmp_path):
    backend = {"extends": "tensorflow", "requires": ["tensorflow-cpu==2.4.0"], "python": "3.8"}
    file = REPORTED / "pytorch.conv.yaml"
    assert verdicts(tmp_path, file, "-k", "bfloat16-bias", **backend) == ["unsupported"]


def test_the_bfloat16_bias_gradient_stops_at_256_in_torch_1_10(tmp_path):
    backend = {"extends": "torch", "requires": ["torch==1.10.0"], "python": "3.9"}
    file = REPORTED / "pytorch.conv.yaml"
    assert verdicts(tmp_path, file, "-k", "bfloat16-bias", **backend) == ["fail"]
    assert "got 256, expected 1600" in records(tmp_path / "out")[0]["checks"]["grad_bias"]["detail"]


def test_going_back_to_the_old_keras_is_a_regression(tmp_path):
    verdicts(tmp_path, TOO_LARGE, report="new", extends="keras-tensorflow-onednn")
    verdicts(
        tmp_path, TOO_LARGE, report="old", extends="keras-tensorflow-onednn", requires=OLD_KERAS
    )
    assert cli("report", "old", "--baseline=new", "--out=a", cwd=tmp_path).returncode == 1
    assert "→ 3.1.1" in (tmp_path / "a/summary.md").read_text()
    assert cli("report", "old", "--baseline=old", "--out=b", cwd=tmp_path).returncode == 0
