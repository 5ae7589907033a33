"""The `report` command: merged results, the two pages, and an exit status."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from conformance.errors import InputError
from conformance.report import pages
from conformance.report.changes import compare
from conformance.report.junit import write_junit
from conformance.report.merge import merge
from conformance.report.overview import Overview, counted
from conformance.report.reader import passed_over
from conformance.report.tally import counts_line
from conformance.report.writer import RESULTS, claim


def publish(results: Sequence[Path], out: Path, baseline: Path | None, junit: Path | None) -> int:
    merged, changes = merge(results), None
    merged.warnings += [note for path in results for note in passed_over(path)]
    if baseline:
        before = merge([baseline])
        if not before.entries:
            raise InputError(f"the baseline {baseline} holds no results")
        changes = compare(before, merged)
        merged.warnings += [f"in the baseline, {problem}" for problem in before.problems]
        merged.warnings += [
            f"the baseline has the backend {name}, which this run lacks"
            for name in before.tally.outcomes
            if name not in merged.tally.outcomes
        ]
    overview = Overview(merged, changes)
    lock = claim(out)
    try:
        _replace(out / RESULTS, merged.lines())
        _replace(out / "summary.md", [pages.summary(overview).encode()])
        _replace(out / "index.html", [pages.page(overview).encode()])
    finally:
        lock.release()
    if junit:
        write_junit(overview, junit)
    print(f"{overview.headline}. {counts_line(merged.tally.total)}.")
    for found in (overview.regressions if changes else overview.failures)[:10]:
        cases = f"{counted(len(found.entries), 'case')}, such as {found.example.name}"
        print(f"  {found.backend}: {found.check} {found.verdict} in {cases}")
    print(f"wrote {out / 'index.html'}, summary.md and {RESULTS}", flush=True)
    for level, notes in ("warning", overview.warnings), ("error", merged.problems):
        for note in notes:
            print(f"{level}: {note}", file=sys.stderr)
    return overview.status


def _replace(path: Path, chunks: Iterable[bytes]) -> None:
    """The folder may hold one of the inputs, which a failed write must not destroy."""
    partial = path.with_suffix(".partial")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise InputError(f"cannot write {path}: {error.strerror}") from None
