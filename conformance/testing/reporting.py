"""The message of the AssertionError: one screenful, by cause, the smallest case first."""

from conformance.judging.records import ResultRecord
from conformance.model.adapter import WrongSignature
from conformance.report.groups import Group, size
from conformance.report.messages import case_line, printable
from conformance.report.overview import counted
from conformance.report.summary import Summary

EDITS_SHOWN = 10
_LINES = 48
_WIDTH = 160


def early_failure(name: str, result: ResultRecord, check: str) -> list[str]:
    record = result.checks[check]
    cause = record.diagnosis or record.detail.partition("\n")[0]
    heading = f"{name}: {check} {record.verdict} in {case_line(result.case)}: {cause}"
    return [printable(heading[: 2 * _WIDTH]), printable(f"   repeat: {result.repeat}")]


def failure_report(name: str, summary: Summary, headline: str = "") -> list[str]:
    """No line, if nothing has failed. Under a given `headline`, each group names its backend."""
    # The subject's own faults come before those of the framework under it.
    groups = sorted(
        summary.grouping.groups(), key=lambda g: (bool(g.example.resembles), size(g.example))
    )
    if not groups:
        return []
    ran = summary.tally.total.total() - summary.tally.total["unsupported"]
    counts = f"{counted(ran, 'case')}, in {counted(len(groups), 'group')}"
    lines = [headline or f"{name} fails {sum(group.count for group in groups):,} of {counts}"]
    titles = [f"{n}. " + f"{g.backend}: " * bool(headline) for n, g in enumerate(groups, start=1)]
    room = _LINES - 3
    # Every group gets a short entry before any gets a long one.
    entries = list(map(_short, titles, groups[: room // 2]))
    for number, group in enumerate(groups[: len(entries)]):
        longer = _long(titles[number], group)
        if sum(map(len, entries)) - len(entries[number]) + len(longer) > room:
            break
        entries[number] = longer
    lines += [line for entry in entries for line in entry]
    if len(groups) > len(entries):
        lines.append(f"and {counted(len(groups) - len(entries), 'more group')}")
    return [printable(line) for line in lines]


def _heading(title: str, group: Group) -> str:
    return f"{title}{group.what} in {counted(group.count, 'case')}"


def _short(title: str, group: Group) -> list[str]:
    known = [f"known fault {text}" for text in group.example.resembles]
    heading = f"{_heading(title, group)}: {'; '.join(known) or group.cause}"
    return [heading[:_WIDTH], f"   repeat: {group.example.repeat}"]


def _long(title: str, group: Group) -> list[str]:
    example, record = group.example, group.record
    assert record
    details = [case_line(example.case), *record.detail.splitlines()[:3], record.diagnosis]
    if record.verdict == "error" and record.kind != WrongSignature.__name__:
        details.append(f"we called {example.call}")
    details += [
        f"this matches a known fault of the framework: {text}" for text in example.resembles
    ]
    heading = _heading(title, group) + (f" ({group.condition})" if group.condition else "")
    body = [f"   {line[: 2 * _WIDTH]}" for line in details if line]
    return [heading, *body, f"   repeat: {example.repeat}"]
