"""Gathers results that look as if they have one cause."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from conformance.judging.records import ResultRecord
from conformance.report.features import features_of
from conformance.report.reader import Entry


@dataclass
class Group:
    backend: str
    check: str
    verdict: str
    example: ResultRecord
    # What every case of the group has.
    features: list[str]
    entries: list[Entry] = field(default_factory=list)
    causes: Counter[str] = field(default_factory=Counter)

    @property
    def cause(self) -> str:
        """The most common diagnosis or message."""
        return self.causes.most_common(1)[0][0]


def group(results: Iterable[tuple[Entry, list[str]]]) -> list[Group]:
    """Each result comes with the checks that are of interest. The largest group is first."""
    groups: dict[tuple[object, ...], Group] = {}
    for entry, names in results:
        record = entry.record
        name = next((name for name in names if name in record.checks), None)
        check = record.checks[name] if name else None
        verdict = check.verdict if check else "not run"
        message = check.detail.partition("\n")[0] if check else record.reason
        # Wrong values vary with the case; an error's words, apart from its numbers, do not.
        wording = "" if verdict == "fail" else re.sub(r"[-\d\s,.x×]+", "", message)[:80]
        key = entry.backend, name, verdict, wording, record.known_issue
        features = features_of(record.case)
        found = groups.setdefault(
            key, Group(entry.backend, name or "".join(names[:1]), verdict, record, features)
        )
        found.features = [feature for feature in found.features if feature in features]
        found.entries.append(entry)
        found.causes[record.known_issue or (check and check.diagnosis) or message] += 1
    return sorted(groups.values(), key=lambda found: -len(found.entries))
