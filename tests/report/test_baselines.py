"""What a baseline matcher, whose lines they are, and how it is written."""

import functools
import itertools
import json
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILT_IN, ORDINARY, TESTS, cli, make_case, needs
from planted import ForwardOnly, KernelInOihw
from reference import Reference

from conformance import Unsupported
from conformance.config.backend import Backend
from conformance.config.known_issues import read_entry
from conformance.judging.records import CheckRecord, ResultRecord
from conformance.report.baseline import HEADER, Accepted, Baseline, read_baseline, write_baseline
from conformance.report.publish import publish
from conformance.running.processes.in_process import InProcess
from conformance.running.runner import Runner, Settings
from conformance.spec.case import FITTED
from conformance.testing import assert_conforms


class Patterned(Reference):
    """dw is zero on the trials that `pattern` marks with 1, over and over."""

    def __init__(self, pattern):
        self._pattern = itertools.cycle(pattern)

    def describe(self, conv):
        self._wrong = next(self._pattern)

    def dw(self, *arguments):
        return super().dw(*arguments) * (not self._wrong)


def test_an_intermittent_line_excuses_no_steady_failure_and_goes_with_the_fix(tmp_path):
    path = tmp_path / "baseline"
    check = functools.partial(assert_conforms, cases=ORDINARY, baseline=path)
    check(Patterned([1, 1, 1, 0]), write_baseline=True)
    assert path.read_text().endswith("grad_kernel fail intermittent\n")
    for pattern in [0], [1, 1, 1, 1, 1, 0]:
        check(Patterned(pattern))
    with pytest.raises(AssertionError, match=r"add: .* grad_kernel fail$"):
        check(Patterned([1]))
    check(Patterned([0, 0, 0, 1]), write_baseline=True)
    assert "intermittent\n" in path.read_text()
    check(Patterned([0]), write_baseline=True)
    assert path.read_text() == HEADER + "\n"


@pytest.mark.parametrize(("pattern", "regressed"), [([1], True), ([1, 1, 0], False)])
def test_a_steady_failure_is_a_regression_under_an_intermittent_record(
    tmp_path, pattern, regressed
):
    issue = read_entry({"backend": "torch", "reason": "r", "intermittent": True})
    for name, adapter in ("before", Patterned([0])), ("after", Patterned(pattern)):
        runner = Runner(BUILT_IN.backend("torch"), [issue], Settings(), InProcess(adapter))
        result = runner.run(make_case(**ORDINARY))
        counts = {"known" if result.known_issue else "pass": 1}
        end = json.dumps({"type": "end", "counts": counts})
        lines = ['{"type": "run"}\n', runner.record.json_line(), result.json_line(), end]
        (tmp_path / name).write_text("".join(lines))
    assert result.known_issue
    assert bool(Baseline().difference(result)) == regressed
    for strict in False, True:
        paths = [tmp_path / "after"], tmp_path / "out", tmp_path / "before"
        assert publish(*paths, None, strict) == regressed
    accepted = Accepted()
    accepted.add(result, [])
    write_baseline(tmp_path / "baseline", accepted)
    assert not read_baseline(tmp_path / "baseline").difference(result)


def test_one_kernels_lines_excuse_no_other(tmp_path):
    class KernelInOihw(globals()["KernelInOihw"]):
        pass

    check = functools.partial(assert_conforms, cases=ORDINARY, baseline=tmp_path / "baseline")
    check(globals()["KernelInOihw"], write_baseline=True)
    check(Reference)
    with pytest.raises(AssertionError, match="its lines are for planted:KernelInOihw"):
        check(KernelInOihw)
    check(KernelInOihw, name="planted:KernelInOihw")


@needs("torch")
def test_a_subject_with_no_name_is_asked_for_one(tmp_path):
    with pytest.raises(ValueError, match="name="):
        assert_conforms(
            lambda x, w: x, like="F.conv2d", baseline=tmp_path / "b", write_baseline=True
        )


@pytest.mark.parametrize("name", ["mine", "KernelInOihw", f"{TESTS}/planted.py:KernelInOihw"])
def test_stored_lines_under_another_name_of_the_same_kernel_apply(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "conformance.yaml").write_text(
        "backends: {mine: {adapter: 'planted:KernelInOihw'}}"
    )
    (tmp_path / "b").write_text(
        f"a {make_case(**ORDINARY).id} {shlex.quote(name)} grad_kernel fail\n"
    )
    for writing in False, True, False:
        assert_conforms(KernelInOihw, cases=ORDINARY, baseline="b", write_baseline=writing)
    assert len(read_baseline(tmp_path / "b").lines) == 1


def failed(id_, backend="mine"):
    checks = {"output": CheckRecord(verdict="fail")}
    keys = {"checks": ["output"]}
    return ResultRecord(id=id_, name="a", backend=backend, case=keys, verdict="fail", checks=checks)


def test_writers_at_the_same_time_lose_no_line(tmp_path):
    def write(number):
        accepted = Accepted(sharded=True)
        accepted.add(failed(str(number)), [])
        write_baseline(tmp_path / "baseline", accepted)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(24)))
    assert len(read_baseline(tmp_path / "baseline").lines) == 24
    assert [path.name for path in tmp_path.iterdir()] == ["baseline"]


def test_a_backends_path_may_be_typed_in_any_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spellings = "k.so", "./k.so", "build/../k.so", f"{tmp_path}/k.so"
    for stored, typed in itertools.product(spellings, repeat=2):
        (tmp_path / "baseline").write_text(f"a 1 {shlex.quote(stored)} output fail\n")
        assert not read_baseline(tmp_path / "baseline").difference(failed("1", typed))
    assert read_baseline(tmp_path / "baseline").difference(failed("1", "build/k.so"))


class Narrow(ForwardOnly):
    limit = 4

    def forward(self, conv, x, w, b):
        if conv.batch > self.limit:
            raise Unsupported("too many")
        return super().forward(conv, x, w, b)


def test_the_file_is_short_and_a_lost_check_still_shows(tmp_path, monkeypatch):
    cases = [ORDINARY | {"matrix": {"batch": [1, 2, 3, 4, 5]}}, ORDINARY | {"autocast": "float16"}]
    check = functools.partial(assert_conforms, Narrow, cases=cases, baseline=tmp_path / "baseline")
    check(write_baseline=True)
    rows = [row.split() for row in (tmp_path / "baseline").read_text().splitlines()]
    assert [(row[0], *row[3:]) for row in rows if row and row[0] != "#"] == [
        ("*", "grad_input,grad_kernel", "not-run"),
        ("'case-1[batch=5]'", "shape,output", "unsupported"),
    ]
    check()
    monkeypatch.setattr(Narrow, "limit", 3)
    with pytest.raises(AssertionError, match=r"add: .*batch=4.* shape,output unsupported"):
        check()
    monkeypatch.undo()
    monkeypatch.setattr(Narrow, "backward", lambda self, *given: Reference().backward(*given))
    with pytest.raises(AssertionError, match=r"remove: \* \* .* not-run"):
        check()


def test_the_released_text_baseline_still_agrees_with_its_run(tmp_path):
    stored = TESTS / "stored/baseline"
    flags = f"--config={stored}/conformance.yaml", "--backend=mine", "--backend=forward"
    done = cli("run", stored, *flags, f"--baseline={stored}/conformance.baseline", cwd=tmp_path)
    assert done.returncode == 0, done.output


class OnlyFloat32(Reference):
    def y(self, conv, *arrays):
        if conv.dtype != "float32":
            raise Unsupported("only float32")
        return super().y(conv, *arrays) * (conv.batch != 7)


@pytest.mark.parametrize(
    ("keys", "edits"),
    [({"dtype": "float16"}, []), ({"batch": 7, "wrt": []}, ["new case:"]), ({}, [])],
)
def test_a_case_that_the_released_version_lacked_counts_only_if_it_fails(keys, edits):
    runner = Runner(Backend("mine"), [], Settings(), InProcess(OnlyFloat32()))
    result = runner.run(make_case(**ORDINARY | keys))
    released = read_baseline(TESTS / "stored/baseline/conformance.baseline")
    assert bool(released.difference(result)) == bool(keys)
    result.file = FITTED
    assert [line[:9] for line in released.difference(result).lines()] == edits


@pytest.mark.parametrize("strict", [False, True])
def test_released_results_give_no_regression_or_fix_on_other_cases(tmp_path, strict, capsys):
    stored = TESTS / "stored/format-1/results.jsonl"
    lines = [json.loads(line) for line in stored.read_text().splitlines()]
    for number, line in enumerate(lines):
        if line.get("verdict") in ("pass", "unsupported"):
            line["id"] = f"{number:016x}"
    (tmp_path / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert publish([tmp_path], tmp_path / "out", stored, None, strict=strict) == 0
    assert "No regressions, no new failing cases" in capsys.readouterr().out
