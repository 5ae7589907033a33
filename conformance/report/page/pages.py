"""Renders summary.md and index.html."""

import jinja2

from conformance.judging.verdicts import BAD
from conformance.report.messages import branch_lines, case_line
from conformance.report.overview import Overview, counted
from conformance.report.page.markdown import code_span, markdown_text
from conformance.report.page.page_data import packed
from conformance.report.tally import OUTCOMES

# GitHub takes comments of up to 65,536 characters.
_SUMMARY_CHARACTERS = 60_000

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("conformance.report.page"),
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
    "branch_lines": branch_lines,
}


def summary(overview: Overview) -> str:
    for most in 15, 5, 1:
        text = _TEMPLATES.get_template("summary.md.j2").render(o=overview, most=most, bad=BAD)
        if len(text) <= _SUMMARY_CHARACTERS:
            break
    return text[:_SUMMARY_CHARACTERS]


def page(overview: Overview) -> str:
    template = _TEMPLATES.get_template("index.html.j2")
    trends = overview.history.trends() if overview.history else {}
    return template.render(o=overview, trends=trends, outcomes=OUTCOMES, data=packed(overview))
