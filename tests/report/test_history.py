"""`report --history`, over simulated nights."""

import gzip
import itertools
import random

import pytest
from nights import result, write_night

from conformance.errors import InputError
from conformance.report.nights import BackendNight, Night, Nights, write_nights
from conformance.report.publish import publish


@pytest.fixture
def night(tmp_path):
    """Reports the next night. Each case is given as name="right" or name="wrong"."""
    days = itertools.count(1)

    def report(results=None, about=(), **kernels):
        date = f"2026-03-{next(days):02}"
        results = results or [result(n, k, seed=len(n)) for n, k in kernels.items()]
        folder = write_night(tmp_path / date, date, results, **dict(about))
        status = publish([folder], tmp_path / "out", None, None, history=tmp_path / "history")
        return status, (tmp_path / "out/summary.md").read_text(encoding="utf-8")

    return report


def test_a_case_that_keeps_flipping_is_flaky_and_one_that_breaks_is_not(night):
    statuses = [night(flipping=k, steady="right")[0] for k in ["right", "wrong"] * 3 + ["right"]]
    assert statuses == [0, 1, 0, 0, 0, 0, 0]
    status, summary = night(flipping="wrong", steady="wrong")
    assert status == 1
    assert "1 regression, no new failing cases, 1 flaky case" in summary
    regressions, flaky = summary.split("### Flaky")
    assert ("steady" in regressions, "flipping" in regressions) == (True, False)
    assert "grad_kernel in 1 case, such as `flipping`, which flipped 7 times" in flaky.replace(
        "\\", ""
    )


def test_flips_that_come_with_new_versions_are_regressions(night):
    kernels = enumerate(["right", "wrong"] * 3)
    assert [night(about={"version": f"1.{n}"}, a=k)[0] for n, k in kernels] == [0, 1] * 3


def test_flips_are_forgotten_after_ten_nights(night):
    for kernel in ["right", "wrong"] * 2 + ["right"] * 10:
        night(a=kernel)
    assert night(a="wrong")[0] == 1


def test_it_says_since_which_night_and_versions(night):
    night(a="right")
    for _ in range(16):
        status, summary = night(about={"version": "2.0"}, a="wrong")
    assert status == 0
    since = "failing since 2026-03-02, on kernels 2.0; last good on 2026-03-01, kernels 1.0 → 2.0"
    assert since in summary.replace("\\", "")


@pytest.mark.parametrize("gap", [{"shard": "1/2"}, {"unstarted": ["other"]}])
def test_a_night_with_gaps_does_not_become_the_baseline(night, gap):
    night(a="right")
    status, summary = night(about=gap, a="wrong")
    assert (status, "not added to the history" in summary) == (2, True)
    assert night(a="wrong")[0] == 1


def test_a_backend_that_is_gone_is_a_gap(night):
    night([result("a"), result("a", backend="other")])
    status, summary = night(a="right")
    assert (status, "has the backend other" in summary) == (2, True)


def test_each_kind_of_processor_has_its_own_nights(night):
    nights = [("Old CPU", "right"), ("New CPU", "wrong")] * 3
    assert [night(about={"cpu": cpu}, a=k)[0] for cpu, k in nights] == [0, 1, 0, 0, 0, 0]
    assert night(about={"cpu": "Old CPU"}, a="wrong")[0] == 1


def test_an_intermittent_known_issue_that_flips_is_no_regression(night):
    night(a="right")
    known = result("a", "wrong", issue="an overrun", seed=1)
    for check in known.checks.values():
        check.steady = False
    assert night([known.model_copy(update={"known_intermittent": True})])[0] == 0


def test_reporting_a_night_again_gives_the_same_answer(night, tmp_path):
    night(a="right")
    assert night(a="wrong")[0] == 1
    (stored,) = (tmp_path / "history").iterdir()
    before = stored.read_bytes()
    assert publish([tmp_path / "2026-03-02"], tmp_path / "out", None, None, history=stored.parent)
    assert stored.read_bytes() == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"x", "is damaged"), (gzip.compress(b'{"format": 2}'), "needs a later")],
    # The bytes hold the time of day, and every worker must collect the same ids.
    ids=["damaged", "later"],
)
def test_a_history_that_cannot_be_read_is_kept(night, tmp_path, content, cause):
    night(a="right")
    (stored,) = (tmp_path / "history").iterdir()
    stored.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        night(a="right")
    assert stored.read_bytes() == content


def test_a_year_of_nights_is_small(tmp_path):
    """30 backends of 1,000 cases, whose verdicts change far more than real ones do."""
    rng, ids = random.Random(0), [f"{n:012x}" for n in range(1000)]
    states = [{"output": verdict} for verdict in ("pass", "fail", "unsupported")]
    pool = [dict(zip(ids, rng.choices(states, k=len(ids)), strict=True)) for _ in range(50)]

    def backend(day):
        about = {"versions": {"kernels": f"1.{day}"}, "counts": {"pass": rng.randrange(1000)}}
        return BackendNight.model_construct(**about, checks=rng.choice(pool), since={})

    year = [
        Night(id=str(day), time="2026", backends={f"b{n}": backend(day) for n in range(30)})
        for day in range(365)
    ]
    write_nights(tmp_path / "year", Nights(nights=year, names=dict(zip(ids, ids, strict=True))))
    assert (tmp_path / "year").stat().st_size < 1_000_000
