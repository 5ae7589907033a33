"""Merged results as JUnit XML."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from conformance.judging.verdicts import BAD
from conformance.report.messages import failure_message
from conformance.report.outputs import replace_file
from conformance.report.overview import Overview
from conformance.report.reader import Entry

_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {k: _NOT_XML.sub("?", v) for k, v in attributes.items()})
    element.text = _NOT_XML.sub("?", text)
    return element


def write_junit(overview: Overview, path: Path) -> None:
    """Whatever makes the report exit non-zero is a failure or an error here."""
    root = Element("testsuites")
    suites = {name: _add(root, "testsuite", name=name) for name in overview.backends}
    lost = _lost_checks(overview)
    for entry in overview.merged.entries:
        _add_result(suites[entry.backend], entry, lost.get(entry.key), _is_flaky(overview, entry))
    troubles = [*overview.merged.problems, *overview.merged.tally.unchecked.values()]
    if troubles or not overview.merged.entries:
        suite = _add(root, "testsuite", name="conv-conformance")
        for text in troubles or ["there are no results"]:
            test = _add(suite, "testcase", classname="report", name=text.partition("\n")[0][:200])
            _add(test, "error", text, message=text.partition("\n")[0])
    for suite in root:
        suite.set("tests", str(len(suite)))
        for name, tag in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
            suite.set(name, str(len(suite.findall(f"*/{tag}"))))
    replace_file(path, [tostring(root, encoding="utf-8", xml_declaration=True)])


def _is_flaky(overview: Overview, entry: Entry) -> bool:
    return (
        entry.outcome in BAD
        and bool(overview.flaky_checks(entry.key))
        and not overview.steady_failures(entry)
    )


def _lost_checks(overview: Overview) -> dict[tuple[str, str], str]:
    lost = {
        (entry.id, entry.backend): f"regression: {', '.join(checks)} passed in the baseline"
        for entry, checks in (overview.changes.regressions if overview.changes else [])
    }
    for entry, difference in overview.differences or []:
        lost[entry.id, entry.backend] = f"the baseline disagrees; {'; '.join(difference.lines())}"
    return lost


def _add_result(suite: Element, entry: Entry, lost: str | None, flaky: bool) -> None:
    record = entry.record
    test = _add(suite, "testcase", classname=entry.file, name=entry.name)
    properties = _add(test, "properties")
    facts = {"id": entry.id, "verdict": entry.verdict, "diagnosis": record.diagnosis}
    for name, value in facts.items():
        if value:
            _add(properties, "property", name=name, value=value)
    if flaky and not lost:
        _add(test, "skipped", message=f"flaky: {record.diagnosis or record.reason}")
    elif record.unexpected:
        message = f"{entry.verdict}: {record.diagnosis or record.reason}"
        _add(test, "failure", failure_message(record), message=message)
    elif lost:
        _add(test, "failure", failure_message(record), message=lost)
    elif entry.verdict != "pass":
        _add(test, "skipped", message=f"{entry.outcome}: {record.known_issue or record.reason}")
