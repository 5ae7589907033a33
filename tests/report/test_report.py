"""Merging, baselines and the summary."""

import copy
import json
import os
import shutil
import time
from xml.etree import ElementTree

import pytest
from harness import ORDINARY, REFERENCE, ROOT, TESTS, cli, planted, python, records, write_cases
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from nights import HOSTILE

from conformance.config.configuration import load_config
from conformance.errors import InputError
from conformance.generation.bundled import load
from conformance.report.publish import publish

STORED = TESTS / "stored/format-1"


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    """`before` is right; `after` has one fault in many cases; both also come in two shards."""
    folder = tmp_path_factory.mktemp("nights")
    matrix = {"in_channels": [3, 6], "stride": [1, 2], "bias": [True, False], "batch": [1, 2, 3]}
    case = {**ORDINARY, "name": HOSTILE, "description": HOSTILE, "matrix": matrix}
    write_cases(folder / "a.conv.yaml", case)
    for name, adapter, flags in [
        ("before", REFERENCE, []),
        ("after", planted("StridedTail"), []),
        ("refused", planted("NoGradients"), []),
        ("shards/1", REFERENCE, ["--shard=1/2"]),
        ("shards/2", REFERENCE, ["--shard=2/2"]),
    ]:
        (folder / "conformance.yaml").write_text(
            json.dumps({"backends": {"mine": {"adapter": adapter}}})
        )
        cli("run", "a.conv.yaml", "--backend=mine", f"--report={name}", *flags, cwd=folder)
    return folder


def report(out, *results, baseline=None):
    status = publish(results, out, baseline, out / "junit.xml")
    return status, (out / "summary.md").read_text()


def edited(source, target, change):
    target.write_bytes(change((source / "results.jsonl").read_bytes()))
    return target


def test_the_summary_says_which_backend_is_forward_only(nights, tmp_path):
    gradients = b'"left_out":["grad_input","grad_kernel","grad_bias"]'
    run = edited(
        nights / "before", tmp_path / "a", lambda t: t.replace(b'"left_out":[]', gradients)
    )
    assert "| mine (forward only) |" in report(tmp_path / "out", run)[1]


def test_regressions_are_one_group_beside_the_versions_that_changed(nights, tmp_path):
    old = edited(
        nights / "before", tmp_path / "old", lambda t: t.replace(b'"numpy":"', b'"numpy":"0.')
    )
    status, summary = report(tmp_path, nights / "after", baseline=old)
    assert status == 1
    assert "6 regressions" in summary
    assert summary.count("grad_kernel fail in 6 cases") == summary.count("grad_kernel") == 1
    assert "Changed: numpy 0." in summary
    rendered = MarkdownIt("commonmark").enable("table").render(summary)
    assert "<img" not in rendered
    assert 'href="b"' not in rendered
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("24", "6")


@pytest.mark.parametrize(
    ("now", "baseline", "status", "text"),
    [
        ("after", None, 1, "6 unexpected failures"),
        ("after", "after", 0, "No regressions, no new failing cases"),
        ("before", "after", 0, "Fixed: 6"),
        ("refused", "before", 1, "24 regressions"),
        ("before", "shards/1", 0, "### New"),
        ("shards", "before", 0, "24 results"),
        ("shards/1", "before", 2, "missing shard of mine: 2/2"),
    ],
)
def test_exit_status(nights, tmp_path, now, baseline, status, text):
    got, summary = report(tmp_path, nights / now, baseline=baseline and nights / baseline)
    assert (got, text in summary) == (status, True)


def test_what_a_merge_notices(nights, tmp_path):
    one, two = nights / "shards/1", nights / "shards/2"
    status, summary = report(tmp_path, one, two, two)
    assert (status, "duplicate results" in summary, len(records(tmp_path))) == (0, True, 24)
    assert report(tmp_path / "again", tmp_path)[0] == 0
    other = edited(two, tmp_path / "other", lambda t: t.replace(b'"numpy":"', b'"numpy":"0.'))
    status, summary = report(tmp_path, one, other)
    assert (status, "different versions of numpy" in summary) == (2, True)
    cut = edited(two, tmp_path / "cut", lambda text: text[:-200])
    status, summary = report(tmp_path, one, cut)
    assert (status, "is unfinished" in summary, len(records(tmp_path))) == (2, True, 23)
    later = edited(two, tmp_path / "later", lambda t: t.replace(b'"format":1', b'"format":2'))
    with pytest.raises(InputError, match="later:1: results of format 2 need a later"):
        report(tmp_path, later)


def test_newer_results_below_a_folders_own_are_named(nights, tmp_path, capsys):
    shutil.copytree(nights / "before", tmp_path / "runs")
    shutil.copytree(nights / "after", tmp_path / "runs/later")
    below = tmp_path / "runs/later/results.jsonl"
    for seconds, warned in (0, False), (time.time(), True):
        os.utime(below, (seconds, seconds))
        assert report(tmp_path / "out", tmp_path / "runs")[0] == 0
        assert (f"{below} was not read" in capsys.readouterr().err) == warned


def test_a_night_that_did_not_run_makes_no_baseline_of_an_older_one(nights, tmp_path):
    shutil.copytree(nights / "before", tmp_path / "reports/latest/nightly")
    assert python(ROOT / ".ci/nightly.py", "--backend=absent", cwd=tmp_path).returncode == 2
    assert not (tmp_path / "reports/history").exists()


def test_files_stored_with_format_1_still_open(tmp_path):
    """These files are never regenerated: they stand for what users have kept."""
    stored = records(STORED)
    assert report(tmp_path, STORED, baseline=STORED)[0] == 0
    assert records(tmp_path) == stored
    assert {r["verdict"] for r in stored} == {"pass", "fail", "error", "crash", "unsupported"}
    assert [case.id for case in load(STORED / "cases.conv.yaml").cases] == [r["id"] for r in stored]
    again = write_cases(tmp_path / "a.conv.yaml", *({"name": r["id"], **r["case"]} for r in stored))
    assert [case.id for case in load(again).cases] == [r["id"] for r in stored]
    assert load_config(STORED / "conformance.yaml").backend("scoped").scope


JSON = st.recursive(
    st.none() | st.integers(-1, 3) | st.text(max_size=3),
    lambda v: st.lists(v, max_size=3) | st.dictionaries(st.text(max_size=2), v, max_size=2),
    max_leaves=3,
)


@settings(max_examples=150)
@given(st.data(), JSON)
def test_any_results_give_pages_or_a_clear_error(tmp_path_factory, data, value):
    lines = [json.loads(line) for line in (STORED / "results.jsonl").read_bytes().splitlines()]
    parent = lines
    while True:
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not (
            isinstance(parent[key], dict | list) and parent[key] and data.draw(st.integers(0, 3))
        ):
            break
        parent = parent[key]
    parent[key] = copy.deepcopy(value)
    path = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    try:
        assert report(path.with_suffix(""), path, baseline=STORED)[0] in (0, 1, 2)
    except InputError as error:
        assert str(error).startswith(f"{path}:")
