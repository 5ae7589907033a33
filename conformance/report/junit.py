"""Merged results as JUnit XML."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from conformance.judging.message import failure_message
from conformance.report.overview import Overview

_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = SubElement(parent, tag, {k: _NOT_XML.sub("?", v) for k, v in attributes.items()})
    element.text = _NOT_XML.sub("?", text)
    return element


def write_junit(overview: Overview, path: Path) -> None:
    root = Element("testsuites")
    suites = {name: _add(root, "testsuite", name=name) for name in overview.backends}
    for entry in overview.merged.entries:
        record = entry.record
        test = _add(suites[entry.backend], "testcase", classname=entry.file, name=entry.name)
        properties = _add(test, "properties")
        for name, value in (
            ("id", entry.id),
            ("verdict", entry.verdict),
            ("diagnosis", record.diagnosis),
        ):
            if value:
                _add(properties, "property", name=name, value=value)
        if record.unexpected:
            message = f"{entry.verdict}: {record.diagnosis or record.reason}"
            _add(test, "failure", failure_message(record), message=message)
        elif entry.verdict != "pass":
            _add(test, "skipped", message=f"{entry.outcome}: {record.known_issue or record.reason}")
    for suite in suites.values():
        for name, pattern in ("tests", "*"), ("failures", "*/failure"), ("skipped", "*/skipped"):
            suite.set(name, str(len(suite.findall(pattern))))
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
