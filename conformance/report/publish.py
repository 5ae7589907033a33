"""The `report` command: merged results, the two pages, and an exit status."""

import sys
from collections.abc import Sequence
from pathlib import Path

from conformance.errors import InputError
from conformance.report.baseline import Baseline, Difference, lines_of, read_baseline
from conformance.report.changes import Before, compare
from conformance.report.history import History
from conformance.report.junit import write_junit
from conformance.report.merge import Merged, merge
from conformance.report.messages import printable
from conformance.report.outputs import (
    replace_file,
    require_junit,
    require_replaceable,
    require_writable,
)
from conformance.report.overview import Overview, counted, group_lines
from conformance.report.page import pages
from conformance.report.reader import Entry, passed_over, read_runs
from conformance.report.results_file import RESULTS, claim, holds_results, require_results

_EDITS_SHOWN = 40


def publish(
    results: Sequence[Path],
    out: Path,
    baseline: Path | None,
    junit: Path | None,
    strict: bool = False,
    history: Path | None = None,
) -> int:
    if strict and not baseline:
        raise InputError("--strict needs --baseline")
    merged = merge(results)
    _require_outputs(out, junit, merged)
    read = {run.path for run in merged.runs}
    merged.warnings += [note for path in results for note in passed_over(path, read)]
    if history:
        require_writable(history)
    overview = _overview(merged, baseline, strict, History(history, merged) if history else None)
    if history and not overview.complete:
        merged.warnings.append(f"this night has gaps, so it is not added to the history {history}")
    lock = claim(out)
    try:
        replace_file(out / RESULTS, merged.lines(out / RESULTS))
        replace_file(out / "summary.md", [pages.summary(overview).encode()])
        replace_file(out / "index.html", [pages.page(overview).encode()])
    finally:
        lock.release()
    if junit:
        write_junit(overview, junit)
    if overview.history and overview.complete:
        overview.history.record()
    _print(overview, out)
    return overview.status


def _overview(merged: Merged, path: Path | None, strict: bool, history: History | None) -> Overview:
    """A baseline is earlier results, or the text of `--write-baseline`, which is always strict.
    Without one, the history serves."""
    if path and path.is_file() and not holds_results(path):
        return Overview(merged, None, _differences(merged, read_baseline(path)), history)
    before, differences = history and history.before(), None
    advice = "with tonight's results as --baseline" if history else "without the baseline"
    if path:
        earlier = merge([path])
        if not earlier.entries:
            raise InputError(f"the baseline {path} holds no results")
        merged.warnings += [f"in the baseline, {problem}" for problem in earlier.problems]
        lines = (line for entry in earlier.entries for line in lines_of(entry.record))
        ran = {entry.key for entry in earlier.entries}
        listed = Baseline.of(lines, lambda result: (result.id, result.backend) not in ran)
        differences = _differences(merged, listed) if strict else None
        before = Before.of(earlier)
    if not before:
        return Overview(merged, None, None, history)
    merged.problems += [
        f"the baseline has the backend {name}, which this run lacks. If it was dropped on "
        f"purpose, report once {advice}"
        for name in dict.fromkeys(backend for _, backend in before.names)
        if name not in merged.tally.outcomes and name not in merged.tally.backends
    ]
    changes = compare(before, merged, history.flaky if history else {})
    return Overview(merged, changes, differences, history)


def _differences(merged: Merged, baseline: Baseline) -> list[tuple[Entry, Difference]]:
    found = ((entry, baseline.difference(entry.record)) for entry in merged.entries)
    return [(entry, difference) for entry, difference in found if difference]


def _require_outputs(out: Path, junit: Path | None, merged: Merged) -> None:
    for name in "summary.md", "index.html":
        require_replaceable(out / name, "a report", lambda start: b"conv-conformance" in start)
    if junit:
        require_junit(junit)
    require_results(target := out / RESULTS)
    if not target.is_file() or any(target.samefile(run.path) for run in merged.runs):
        return
    included = {run.record.id for run in merged.runs}
    for run in (found.record for found in read_runs(target)):
        # A stored merge that has no mark has its pages beside it.
        copy = (out / "summary.md").exists() if run.merged is None else run.merged
        if run.id and not copy and run.id not in included:
            raise InputError(
                f"{target} holds the results of another run, so it is kept; "
                "name it among the results, or choose another --out"
            )


def _print(overview: Overview, out: Path) -> None:
    print(f"{overview.headline}. {overview.merged.tally.line()}.")
    if overview.changes:
        print(f"Compared with the results of {overview.changes.baseline_date}.")
    for found in (overview.regressions if overview.changes else overview.failures)[:10]:
        print(*group_lines(found), sep="\n")
        if since := overview.since(found):
            print(f"      {printable(since)}")
    for bunch in overview.flaky_bunches[:10]:
        cases = f"{counted(len(bunch.entries), 'case')}, such as {bunch.entries[0].name}"
        often = overview.flipping(bunch.entries[:1])
        print(printable(f"flaky on {bunch.backend}: {bunch.checks} in {cases}, which {often}"))
    for line in overview.edits[:_EDITS_SHOWN]:
        print(f"  {line}")
    if len(overview.edits) > _EDITS_SHOWN:
        print(f"  and {len(overview.edits) - _EDITS_SHOWN:,} more lines")
    print(f"wrote {out / 'index.html'}, summary.md and {RESULTS}", flush=True)
    for level, notes in ("warning", overview.warnings), ("error", overview.merged.problems):
        for note in notes:
            print(f"{level}: {note}", file=sys.stderr)
