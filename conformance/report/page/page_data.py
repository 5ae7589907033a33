"""The page's list of results. Each text is stored once, and rows hold its place in `texts`."""

import base64
import gzip
import json
from collections import Counter
from collections.abc import Mapping
from typing import Any

from conformance.checks.registry import LABELLED
from conformance.judging.records import ResultRecord
from conformance.judging.verdicts import BAD
from conformance.report.changes import Key
from conformance.report.groups import unexpected_checks
from conformance.report.messages import case_line, check_lines
from conformance.report.overview import Overview, state_of
from conformance.report.reader import Entry
from conformance.spec.features import all_labels
from conformance.spec.files import writer

# Further failures open without their YAML and picture, and then without their numbers.
_PICTURED, _DETAILED = 1_000, 20_000
_ORDER = (*sorted(BAD), "known", "unsupported", "pass")
# In a command this stands for the case's combination, so that a matrix's commands are one text.
_COMBINATION = "\x01"
_SEARCHED_KEYS = ["batch", "in_channels", "out_channels", "groups", "input", "kernel", "stride"]
_SEARCHED_KEYS += ["dilation", "output_padding", "padding"]
_WORD_KEYS = ("op", "bias", "dtype", "autocast", "layout", "padding_mode", "activation")


def packed(overview: Overview) -> str:
    text = json.dumps(_Table(overview).data(), separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


class _Table:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview
        self._texts = {"": 0}
        self._cases: dict[tuple[str, ...], int] = {}
        self._ids: Counter[str] = Counter()
        self._marks = _marks(overview)
        self._issues = {issue: str(n) for n, issue in enumerate(overview.known, start=1)}
        groups = overview.regressions + overview.failures
        self._groups = {id(group): n for n, group in enumerate(groups, start=1)}
        self._backends = {name: number for number, name in enumerate(overview.backends)}
        self._case_rows: list[dict[str, Any]] = []
        self._extras: dict[int, dict[str, Any]] = {}

    def data(self) -> dict[str, Any]:
        overview = self._overview
        entries = sorted(overview.merged.entries, key=self._urgency)
        rows = [self._row(number, entry) for number, entry in enumerate(entries)]
        return {
            "backends": self._overview.backends,
            "checkOf": LABELLED,
            "groups": [
                f"{g.backend} {g.what}"
                for g in self._overview.regressions + self._overview.failures
            ],
            "addresses": {
                "group": [overview.addresses[g] for g in overview.regressions + overview.failures],
                "issue": [overview.addresses[issue] for issue in self._issues],
            },
            "issues": [[*overview.upstream(i), overview.description(i)] for i in self._issues],
            "labels": all_labels(),
            "cases": _columns(self._case_rows),
            "rows": _columns(rows),
            "extras": self._extras,
            "texts": list(self._texts),
        }

    def _urgency(self, entry: Entry) -> tuple[bool, int]:
        return self._marks.get(entry.key) != "regression", _ORDER.index(entry.outcome)

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))

    def _case(self, entry: Entry, record: ResultRecord) -> int:
        key = entry.id, entry.file, entry.name
        if key not in self._cases:
            self._cases[key] = len(self._cases)
            self._ids[entry.id] += 1
            texts = {
                "place": f"{record.file}:{record.line}",
                "description": record.description,
                "source": record.source,
                "features": "|".join(self._overview.features[entry.id]),
                "labels": "|".join(self._overview.labels(entry.id)),
                "line": case_line(record.case),
                "keys": _key_phrases(record.case),
            }
            # Two names for one computation share an id, but need an address each.
            address = entry.id + (f".{self._ids[entry.id]}" if self._ids[entry.id] > 1 else "")
            row = {name: self._text(text) for name, text in texts.items()}
            self._case_rows.append({"id": address, "name": entry.name, **row})
        return self._cases[key]

    def _row(self, number: int, entry: Entry) -> dict[str, int]:
        overview, record = self._overview, entry.record
        mark = self._marks.get(entry.key, "")
        troubled = entry.verdict in BAD or mark == "regression"
        if troubled and number < _PICTURED:
            self._extras[number] = _extras(record)
        shown = [issue for issue, shows in record.covered_by.items() if shows]
        own = [f for f in overview.features[entry.id] if f in LABELLED]
        texts = {
            "outcome": entry.outcome,
            "mark": mark,
            "note": record.diagnosis or record.reason if entry.verdict != "pass" else "",
            "checks": _checks(record, detailed=number < _DETAILED or not troubled),
            "failing": " | ".join(unexpected_checks(record)),
            "states": json.dumps({feature: state_of(entry, feature) for feature in own}),
            "repeat": _without_combination(record),
            "issues": " ".join(self._issues[i] for i in shown if i in self._issues),
            "issueIds": ", ".join(record.known_issue_ids),
            "since": overview.history.since.get(entry.key, "") if overview.history else "",
        }
        if flips := overview.flaky_checks(entry.key):
            often = overview.flipping([entry])
            texts["since"] = f"Flaky, and so no regression: {', '.join(flips)} {often}."
        if number >= _DETAILED and troubled:
            texts["note"] = record.diagnosis or entry.verdict
        return {
            "case": self._case(entry, record),
            "backend": self._backends[entry.backend],
            "group": self._groups.get(id(overview.group_of.get(id(entry))), 0),
            **{name: self._text(text) for name, text in texts.items()},
        }


def _columns(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    """Columns compress far better than rows."""
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def _marks(overview: Overview) -> dict[Key, str]:
    changes, marked = overview.changes, {"flaky": overview.flaky}
    if changes:
        regressed = [entry for entry, _ in changes.regressions]
        marked |= {"new": changes.new, "fixed": changes.fixed, "regression": regressed}
    return {entry.key: mark for mark, entries in marked.items() for entry in entries}


def _key_phrases(keys: Mapping[str, Any]) -> str:
    """What a search for "stride 3" is held against: each key with each of its values."""
    phrases = []
    for key in _SEARCHED_KEYS:
        values = keys[key] if isinstance(keys[key], list) else [keys[key]]
        flat = [v for value in values for v in (value if isinstance(value, list) else [value])]
        whole = ["×".join(map(str, values))] if flat == values else []
        phrases += [f"{key} {value}" for value in dict.fromkeys([*map(str, flat), *whole])]
    phrases += [f"{key} {value}".lower() for key, value in keys.items() if key in _WORD_KEYS]
    return " | ".join(phrases)


def _checks(record: ResultRecord, detailed: bool) -> str:
    if detailed:
        return "\n".join(check_lines(record, all_of_them=True))
    return "\n".join(f"{name}  {check.verdict}" for name, check in record.checks.items())


def _without_combination(record: ResultRecord) -> str:
    combination = record.name.partition("[")[2][:-1]
    command = record.repeat.replace(_COMBINATION, "")
    return command.replace(combination, _COMBINATION) if combination else command


def _extras(record: ResultRecord) -> dict[str, Any]:
    return {
        "call": record.call,
        "implementation": record.implementation,
        "intermittent": record.intermittent,
        "yaml": writer.case_file([writer.entry(record.case, name=record.name.partition("[")[0])]),
        "pictures": {n: c.picture.model_dump() for n, c in record.checks.items() if c.picture},
    }
