"""Renders summary.md and index.html."""

from typing import Any

import jinja2

from conformance.judging.message import case_line, check_lines
from conformance.judging.verdicts import BAD
from conformance.report.features import FEATURES
from conformance.report.markdown import code_span, markdown_text
from conformance.report.overview import Overview, counted
from conformance.report.reader import Entry
from conformance.report.tally import OUTCOMES
from conformance.spec import writer

# GitHub takes comments of up to 65,536 characters.
_SUMMARY_CHARACTERS = 60_000
# Further failures open without their YAML and picture, which keeps the page small.
_FULL_DETAILS = 3_000

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("conformance.report"),
    autoescape=jinja2.select_autoescape(["html.j2"]),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {
    "text": lambda text: markdown_text(str(text)[:300]),
    "code": lambda text: code_span(str(text)[:500]),
    "counted": counted,
    "number": "{:,}".format,
    "case_line": case_line,
}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def summary(overview: Overview) -> str:
    for most in 15, 5, 1:
        text = _TEMPLATES.get_template("summary.md.j2").render(o=overview, most=most, bad=BAD)
        if len(text) <= _SUMMARY_CHARACTERS:
            break
    return text[:_SUMMARY_CHARACTERS]


def page(overview: Overview) -> str:
    return _TEMPLATES.get_template("index.html.j2").render(o=overview, data=_data(overview))


def _data(overview: Overview) -> dict[str, Any]:
    """The cases table, as indexes into lists so that 100,000 results stay a small file."""
    changes, features = overview.changes, list(FEATURES)
    marks: dict[tuple[str, str], str] = {}
    if changes:
        regressed = [entry for entry, _ in changes.regressions]
        for mark, entries in (
            ("new", changes.new),
            ("fixed", changes.fixed),
            ("regression", regressed),
        ):
            marks |= {(entry.id, entry.backend): mark for entry in entries}
    numbers = {id(g): n for n, g in enumerate(overview.regressions + overview.failures, start=1)}
    groups = {entry: numbers[id(group)] for entry, group in overview.group_of.items()}
    order = [*sorted(BAD), "known", "unsupported", "pass"]
    cases: dict[tuple[str, ...], int] = {}
    texts: dict[str, int] = {"": 0}
    backends = {name: number for number, name in enumerate(overview.backends)}
    case_rows, rows, details = [], [], list[dict[str, Any]]()

    def text(string: str) -> int:
        return texts.setdefault(string, len(texts))

    def urgency(entry: Entry) -> tuple[bool, int]:
        return marks.get((entry.id, entry.backend)) != "regression", order.index(entry.outcome)

    for entry in sorted(overview.merged.entries, key=urgency):
        mark, key = marks.get((entry.id, entry.backend), ""), (entry.id, entry.file, entry.name)
        if key not in cases:
            record, cases[key] = entry.record, len(cases)
            has = [features.index(feature) for feature in overview.features[entry.id]]
            place = text(f"{record.file}:{record.line}")
            case_rows.append(
                [entry.name, place, case_line(record.case), text(record.description), has, entry.id]
            )
        note, detail = "", -1
        if entry.verdict != "pass" or mark == "regression":
            record = entry.record
            note = record.diagnosis or record.reason
            if entry.verdict in BAD or mark == "regression":
                detail = len(details)
                details.append(_detail(entry, full=detail < _FULL_DETAILS))
        group = groups.get(id(entry), 0)
        rows.append(
            [
                cases[key],
                backends[entry.backend],
                OUTCOMES.index(entry.outcome),
                text(note),
                detail,
                text(mark),
                group,
            ]
        )
    return {
        "backends": overview.backends,
        "outcomes": OUTCOMES,
        "features": features,
        "texts": list(texts),
        "cases": case_rows,
        "rows": rows,
        "details": details,
    }


def _detail(entry: Entry, full: bool) -> dict[str, Any]:
    record = entry.record
    detail: dict[str, Any] = {"checks": "\n".join(check_lines(record)), "repeat": record.repeat}
    if full:
        detail |= {
            "call": record.call,
            "known": record.known_issue,
            "intermittent": record.intermittent,
            "source": record.source,
            "yaml": writer.case_file(
                [writer.entry(record.case, name=record.name.partition("[")[0])]
            ),
            "pictures": {n: c.picture.model_dump() for n, c in record.checks.items() if c.picture},
        }
    return detail
