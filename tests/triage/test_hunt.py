"""hunt on planted faults, by a clock that counts work, so that no machine's speed matters."""

import itertools
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import planted, python

from conformance.cli import main
from conformance.generation.bundled import load

STRIDED = {"stride": {"any": {"min": 2}}, "in_channels": {"min": 5}}


@pytest.fixture
def hunt(tmp_path, monkeypatch, capsys):
    """A second passes for each case drawn and for each smaller candidate."""
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    for module in "hunt", "shrink":
        monkeypatch.setattr(f"conformance.triage.{module}.time", clock)
    monkeypatch.chdir(tmp_path)

    def run(adapter, minutes, *flags, **issue):
        config = {"backends": {"mine": {"adapter": planted(adapter)}}}
        config["known_issues"] = [{"backend": "mine", "reason": "planted", **issue}] * bool(issue)
        Path("conformance.yaml").write_text(json.dumps(config))
        with pytest.raises(SystemExit) as stop:
            main(["hunt", "--backend=mine", f"--minutes={minutes}", "--seed=1", *flags])
        out, err = capsys.readouterr()
        folders = sorted(Path("hunt").glob("*"))
        return SimpleNamespace(status=stop.value.code, out=out, err=err, folders=folders)

    return run


def ingredients(folder):
    (case,) = load(folder / "case.conv.yaml").cases
    conv = case.conv
    present = {"stride": max(conv.stride), "dilation": max(conv.dilation), "groups": conv.groups}
    return [name for name, amount in present.items() if amount > 1]


@pytest.mark.slow
def test_a_fault_whose_shrinking_was_cut_short_is_still_found_once(hunt, tmp_path, monkeypatch):
    monkeypatch.setattr("conformance.triage.hunt._SHARE_FOR_SHRINKING", 0.055)
    done = hunt("StridedTail", 4, "--no-known-issues", when=STRIDED)
    assert list(map(ingredients, done.folders)) == [["stride"]]
    assert (done.status, "shrinking that further" in done.err) == (1, True)
    assert int(re.search(r"grad_kernel.* fail in (\d+) cases", done.out)[1]) > 5
    assert python(done.folders[0] / "repro.py", cwd=tmp_path).returncode == 1


@pytest.mark.slow
def test_two_faults_with_one_symptom_get_a_folder_each(hunt, tmp_path):
    done = hunt("TwoTails", 8)
    assert sorted(map(ingredients, done.folders)) == [["dilation"], ["stride"]], done.out + done.err
    assert [python(each / "repro.py", cwd=tmp_path).returncode for each in done.folders] == [1, 1]


def test_two_errors_of_one_class_get_a_folder_each(hunt):
    done = hunt("TwoErrors", 2)
    assert sorted(map(ingredients, done.folders)) == [["groups"], ["stride"]]


def test_a_failure_that_there_was_no_time_to_place_is_named(hunt, monkeypatch):
    # The time is so short that the first fault is never shrunk.
    monkeypatch.setattr("conformance.triage.hunt._SHARE_FOR_SHRINKING", 0)
    done = hunt("StridedTail", 1)
    assert (done.status, len(done.folders)) == (1, 1)
    assert re.search(r"whether this is another fault: hunt-1-\d+: grad_kernel fail", done.out)


def test_known_issues_are_left_out(hunt):
    done = hunt("StridedTail", 0.6, when=STRIDED)
    assert (done.status, done.folders) == (0, [])
    assert re.search(r"\d+ known", done.out)


def test_a_hunt_that_checked_nothing_does_not_pass(hunt):
    for done in hunt("Nothing", 0.1), hunt("CrashingTail", 0.1, verdicts=["crash"], when={}):
        assert (done.status, "nothing was checked" in done.err) == (2, True), done.err
