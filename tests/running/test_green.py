"""Nothing is green that was not checked, and a baseline holds each single check."""

import json
import re
from xml.etree import ElementTree

import pytest
from harness import ORDINARY, REFERENCE, cli, planted, python, records, write_cases

from conformance.errors import InputError
from conformance.judging.records import ResultRecord
from conformance.report.baseline import Baseline, lines_of, read_baseline
from conformance.report.publish import publish

INVALID = {"name": "invalid", **ORDINARY, "groups": 2, "expect": "rejected"}
TAILS = {"name": "it's #1", **ORDINARY, "stride": 2, "matrix": {"in_channels": [3, 6]}}


def run(folder, adapter, *flags, cases=(TAILS,), name="mine"):
    write_cases(folder / "a.conv.yaml", *cases)
    config = {"backends": {name: {"adapter": adapter if ":" in adapter else planted(adapter)}}}
    (folder / "conformance.yaml").write_text(json.dumps(config))
    done = cli("run", "a.conv.yaml", f"--backend={name}", "--report=out", *flags, cwd=folder)
    assert "Traceback" not in done.output
    return done


def report(folder, *results, baseline=None, strict=False):
    """The exit status, the summary, and whether the JUnit file is green."""
    junit, paths = folder / "junit.xml", [folder / name for name in results]
    status = publish(paths, folder / "pages", baseline and folder / baseline, junit, strict)
    root = ElementTree.parse(junit)
    green = root.find(".//failure") is None and root.find(".//error") is None
    return status, (folder / "pages/summary.md").read_text(), green


@pytest.mark.parametrize("flags", [[], ["--shard=1/1"], ["--write-baseline=known.txt"]])
@pytest.mark.parametrize("adapter", ["OnlyRefuses", "NoGradients"])
def test_an_adapter_that_checks_nothing_is_never_green(tmp_path, adapter, flags):
    done = run(tmp_path, adapter, *flags, cases=[TAILS, INVALID])
    assert (done.returncode, "was checked on mine" in done.stdout) == (1, True)
    assert "1 pass (0 compared, 1 refused)" in done.stdout
    for baseline in None, "out":
        assert report(tmp_path, "out", baseline=baseline)[::2] == (1, False)
    again = python("-m", "pytest", "a.conv.yaml", "--conv-backend=mine", cwd=tmp_path)
    assert again.returncode == 1


def test_refusals_alone_are_green_where_there_is_nothing_to_compare(tmp_path):
    assert run(tmp_path, "OnlyRefuses", cases=[INVALID]).returncode == 0


def test_a_report_is_not_green_for_what_is_missing(tmp_path):
    run(tmp_path, REFERENCE, "--report=before")
    run(tmp_path, REFERENCE, "--report=other", name="other")
    status, summary, green = report(tmp_path, "other", baseline="before")
    assert (status, "which this run lacks" in summary, green) == (2, True, False)
    run(tmp_path, "Absent", "--report=broken", name="other")
    assert report(tmp_path, "before", "broken")[::2] == (2, False)
    lines = (tmp_path / "before/results.jsonl").read_text().splitlines(keepends=True)
    (tmp_path / "short.jsonl").write_text("".join(lines[:2] + lines[3:]))
    status, summary, green = report(tmp_path, "short.jsonl")
    assert (status, "is damaged" in summary, green) == (2, True, False)
    assert publish([tmp_path / "pages"], tmp_path / "again", None, None) == 2


def test_a_check_that_became_unsupported_fails_in_junit(tmp_path):
    cases = [{"name": "c", **ORDINARY, "matrix": {"batch": [1, 10]}}]
    run(tmp_path, REFERENCE, "--report=before", cases=cases)
    run(tmp_path, "ByBatch", cases=cases)
    assert report(tmp_path, "out")[::2] == (0, True)
    assert report(tmp_path, "out", baseline="before")[::2] == (1, False)


def test_a_merge_above_its_shards_is_not_read_in_their_place(tmp_path):
    shards = tmp_path / "shards"
    for adapter, status in (REFERENCE, 0), ("AlwaysWrong", 1), (REFERENCE, 0):
        for n in 1, 2:
            run(tmp_path, adapter, f"--shard={n}/2", f"--report=shards/{n}")
        assert publish([shards], shards, None, None) == status
        assert len(records(shards)) == 2


def test_a_case_file_is_found_whatever_the_case_of_its_suffix(tmp_path):
    write_cases(tmp_path / "b.conv.YAML", TAILS)
    done = cli("run", ".", "--backend", planted("StridedTail"), cwd=tmp_path)
    assert (done.returncode, len(records(tmp_path / "reports/latest"))) == (1, 2)


@pytest.fixture
def accepted(tmp_path):
    assert run(tmp_path, "StridedTail", "--write-baseline=known.txt").returncode == 0
    return tmp_path / "known.txt"


@pytest.mark.parametrize(
    ("adapter", "more", "edit"),
    [
        ("StridedTail", [], None),
        ("AlwaysWrong", [], r"add: .*in_channels=3.* mine grad_kernel fail"),
        ("StridedTail", [{**ORDINARY, "name": "new", "in_channels": 7, "stride": 3}], "add: +new "),
        ("ForwardOnly", [], r"add: .* grad_input,grad_kernel not-run"),
        (REFERENCE, [], r"remove: .*in_channels=6.* grad_kernel fail"),
    ],
)
def test_a_run_must_agree_with_its_baseline(tmp_path, accepted, adapter, more, edit):
    done = run(tmp_path, adapter, "--baseline=known.txt", "-n2", cases=[TAILS, *more])
    assert done.returncode == bool(edit)
    assert not edit or re.search(edit, done.stdout)
    assert report(tmp_path, "out", baseline="known.txt")[0] == bool(edit)


def test_strict_gives_results_the_rules_of_a_baseline(tmp_path):
    run(tmp_path, "StridedTail", "--report=before", "-k=in_channels and not 6")
    run(tmp_path, "StridedTail")
    status, summary, _ = report(tmp_path, "out", baseline="before")
    assert (status, "No regressions, 1 new failing case" in summary) == (0, True)
    assert report(tmp_path, "out", baseline="before", strict=True)[0] == 1
    assert report(tmp_path, "out", baseline="out", strict=True)[0] == 0


def test_a_selection_does_not_depend_on_the_folders_above(tmp_path):
    folder = tmp_path / "run-6" / "project"
    folder.mkdir(parents=True)
    run(folder, REFERENCE, "-k=not 6")
    assert [result["case"]["in_channels"] for result in records(folder / "out")] == [3]


def test_lines_of_cases_that_did_not_run_are_ignored_and_kept(tmp_path, accepted):
    before = accepted.read_text()
    flags = "--conv-backend=mine", "--conv-baseline=known.txt", "--conv-write-baseline=known.txt"
    assert (
        python("-m", "pytest", "a.conv.yaml", "-k", "not 6", *flags, cwd=tmp_path).returncode == 0
    )
    assert accepted.read_text() == before


def test_an_intermittent_line_agrees_with_a_pass_and_with_a_crash(tmp_path, accepted):
    text = accepted.read_text().replace("kernel fail", "kernel fail intermittent  # why")
    accepted.write_text("\ufeff" + text.replace("\n", "\r\n"))
    assert run(tmp_path, REFERENCE, "--baseline=known.txt").returncode == 0
    failing = ResultRecord(**records(tmp_path / "out")[1])
    failing.intermittent = True
    for verdict, agrees in ("crash", True), ("unsupported", False):
        failing.checks["grad_kernel"].verdict = verdict
        assert bool(read_baseline(accepted).difference(failing)) != agrees
        assert not Baseline.of(lines_of(failing)).difference(failing)


def test_a_bad_baseline_names_its_line(tmp_path):
    (tmp_path / "known.txt").write_text("\nname 0123 mine grad_kernel failed\n")
    with pytest.raises(InputError, match=r"known.txt:2: expected"):
        read_baseline(tmp_path / "known.txt")
    done = run(tmp_path, REFERENCE, "--baseline=absent.txt")
    assert (done.returncode, "--write-baseline makes one" in done.stderr) == (2, True)
