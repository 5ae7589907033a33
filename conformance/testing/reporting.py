"""The message of the AssertionError: one screenful, by cause, the smallest case first."""

from collections import Counter
from collections.abc import Sequence

from conformance.checks.values import LEFT_OUT
from conformance.judging.message import case_line, printable
from conformance.judging.records import ResultRecord
from conformance.report.baseline import Baseline
from conformance.report.groups import Group, Grouping, size
from conformance.report.overview import counted

_LINES = 48
_WIDTH = 160
_EDITS_SHOWN = 10


def left_out_lines(results: Sequence[ResultRecord]) -> list[str]:
    """Why calls were not made, with the number of cases for each reason."""
    reasons = Counter(
        reason
        for r in results
        for reason in {c.detail for c in r.checks.values() if c.kind == LEFT_OUT}
    )
    return [
        f"in {counted(count, 'case')}, a check was {reason}" for reason, count in reasons.items()
    ]


def failure_report(
    name: str, results: Sequence[ResultRecord], failures: Sequence[ResultRecord]
) -> list[str]:
    grouping = Grouping()
    for result in [*failures, *(result for result in results if not result.unexpected)]:
        grouping.add(result)
    # The subject's own faults come before those of the framework under it.
    groups = sorted(grouping.groups, key=lambda g: (bool(g.example.resembles), size(g.example)))
    ran = sum(result.verdict != "unsupported" for result in results)
    counts = f"{counted(ran, 'case')}, in {counted(len(groups), 'group')}"
    lines = [f"{name} fails {len(failures):,} of {counts}"]
    room = _LINES - 3
    # Every group gets a short entry before any gets a long one.
    entries = [_short(number, group) for number, group in enumerate(groups[: room // 2], start=1)]
    for number, group in enumerate(groups[: len(entries)]):
        longer = _long(number + 1, group)
        if sum(map(len, entries)) - len(entries[number]) + len(longer) > room:
            break
        entries[number] = longer
    lines += [line for entry in entries for line in entry]
    if len(groups) > len(entries):
        lines.append(f"and {counted(len(groups) - len(entries), 'more group')}")
    lines += left_out_lines(results)
    return [printable(line) for line in lines]


def _heading(number: int, group: Group) -> str:
    return f"{number}. {group.what} in {counted(group.count, 'case')}"


def _short(number: int, group: Group) -> list[str]:
    known = [f"known fault {text.partition(':')[0]}" for text in group.example.resembles]
    heading = f"{_heading(number, group)}: {'; '.join(known) or group.cause}"
    return [heading[:_WIDTH], f"   repeat: {group.example.repeat}"]


def _long(number: int, group: Group) -> list[str]:
    example, record = group.example, group.record
    assert record
    details = [case_line(example.case), *record.detail.splitlines()[:3], record.diagnosis]
    if record.verdict == "error" and "we called" not in record.detail:
        details.append(f"we called {example.call}")
    details += [
        f"this matches a known fault of the framework: {text}" for text in example.resembles
    ]
    heading = _heading(number, group) + (f" ({group.condition})" if group.condition else "")
    body = [f"   {line[: 2 * _WIDTH]}" for line in details if line]
    return [heading, *body, f"   repeat: {example.repeat}"]


def baseline_report(path: str, baseline: Baseline, results: Sequence[ResultRecord]) -> list[str]:
    edits = list(dict.fromkeys(f"  {n}" for r in results for n in baseline.difference(r).lines()))
    if len(edits) > _EDITS_SHOWN:
        edits[_EDITS_SHOWN:] = [f"  and {len(edits) - _EDITS_SHOWN:,} more"]
    if edits and baseline.backends and results[0].backend not in baseline.backends:
        others = ", ".join(sorted(baseline.backends))
        edits.append(f"its lines are for {others}; if that is this kernel, say so with name=")
    return [f"to agree with this run, {path} needs:", *edits] if edits else []
