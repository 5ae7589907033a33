"""A result as the short report that a person reads."""

from collections.abc import Mapping
from typing import Any

from conformance.judging.records import BackendRecord, ResultRecord
from conformance.judging.verdicts import BAD
from conformance.spec.identity import brief
from conformance.spec.keys import KEYS

_DATA = {"integers": "integer"}


def case_line(keys: Mapping[str, Any]) -> str:
    """Resolved keys in one line, as `conv 2, 3→4, 5×6, kernel 2×3, stride 2, valid, ...`."""
    short = brief(keys)
    shown = [
        (key, short.get(name, keys.get(name)))
        for name, key in KEYS.items()
        if key.always or name in short
    ]
    return ", ".join(filter(None, (key.words and key.words(value, keys) for key, value in shown)))


def check_lines(result: ResultRecord, all_of_them: bool = False) -> list[str]:
    width = max(map(len, result.checks), default=0) + 2
    lines, previous = [], None
    for name, check in result.checks.items():
        if name in ("shape", "bounds") and check.verdict == "pass" and not all_of_them:
            continue
        detail = "(as above)" if check.detail and check.detail == previous else check.detail
        previous = check.detail
        first, *rest = detail.splitlines() or [""]
        known = " (known issue)" if check.known else ""
        lines.append(f"{name:<{width}}{check.verdict}{known}  {first}".rstrip())
        lines += [" " * width + line for line in [*rest, *filter(None, [check.diagnosis])]]
    return lines


def failure_message(result: ResultRecord) -> str:
    kinds = dict.fromkeys(c.data for c in result.checks.values() if c.verdict in BAD and c.data)
    data = " and ".join(_DATA.get(kind, kind) for kind in kinds)
    lines = [
        f"{result.file}:{result.line}  {result.name}  on {result.backend}",
        case_line(result.case) + (f", {data} data" if data else ""),
        "",
        *check_lines(result),
        "",
    ]
    if result.intermittent:
        lines.append("intermittent: it does not fail every time that the case is repeated")
    for issue in result.resembles:
        lines.append(f"this matches a known fault of the framework underneath: {issue}")
    if result.custom_rule:
        lines.append("the expected gradients follow the adapter's expected_gradients rule")
    lines += [f"call: {result.call}"] if result.call else []
    return "\n".join([*lines, f"repeat: {result.repeat}"])


def printable(text: str) -> str:
    """Without the control characters by which another's text could steer a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)


def branch_lines(backend: BackendRecord, most: int = 12) -> list[str]:
    """What ran of a subject's own code, and the first lines that did not."""
    found = backend.branches
    if not (found and found.total):
        return [f"its branches were not watched; {backend.untraced}"] if backend.untraced else []
    lines = [f"ran {found.ran:,} of the {found.total:,} branches of its own code"]
    if missed := found.lines_not_run:
        more = f", and {len(missed) - most:,} more in the results" if len(missed) > most else ""
        lines.append(printable(f"not run: {', '.join(missed[:most])}{more}"))
    return lines
