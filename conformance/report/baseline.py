"""A baseline: what did not pass, as sorted text that is fit to commit and review."""

import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from conformance.errors import InputError
from conformance.judging.records import ResultRecord
from conformance.judging.verdicts import BAD
from conformance.report.outputs import replace_file, require_replaceable

HEADER = "# conv-conformance baseline: case, id, backend, check, verdict [intermittent]"
# The verdict of a check that the case lists and the backend never got to.
NOT_RUN = "not-run"
_VERDICTS = (*sorted(BAD), "unsupported", NOT_RUN)
_INTERMITTENT = "intermittent"


@dataclass(frozen=True, order=True)
class Line:
    # Only for readers: a case is known by its id.
    name: str
    id: str
    backend: str
    check: str
    verdict: str
    intermittent: bool = False

    def __str__(self) -> str:
        words = [self.name, self.id, self.backend, self.check, self.verdict]
        return shlex.join([*words, _INTERMITTENT] if self.intermittent else words)


@dataclass(frozen=True)
class Difference:
    """The edit that would make a baseline agree with one result."""

    add: list[Line]
    remove: list[Line]

    def __bool__(self) -> bool:
        return bool(self.add or self.remove)

    def lines(self) -> list[str]:
        edits = [("remove:", self.remove), ("add:   ", self.add)]
        return [f"{verb} {line}" for verb, lines in edits for line in lines]


def lines_of(result: ResultRecord) -> list[Line]:
    verdicts: dict[str, str] = dict.fromkeys(result.case["checks"], NOT_RUN)
    verdicts |= {name: check.verdict for name, check in result.checks.items()}
    unsteady = result.intermittent or result.known_intermittent
    return [
        Line(result.name, result.id, result.backend, check, verdict, unsteady)
        for check, verdict in verdicts.items()
        if verdict != "pass"
    ]


@dataclass
class Baseline:
    # By case id and backend, and then by check.
    _lines: dict[tuple[str, str], dict[str, Line]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    @classmethod
    def of(cls, lines: Iterable[Line]) -> "Baseline":
        baseline = cls()
        for line in lines:
            baseline._lines[line.id, line.backend].setdefault(line.check, line)
        return baseline

    @property
    def backends(self) -> set[str]:
        return {backend for _, backend in self._lines}

    def difference(self, result: ResultRecord) -> Difference:
        listed = self._lines.get((result.id, result.backend), {})
        found = {line.check: line for line in lines_of(result)}
        # A fault that comes and goes is a wrong value or a crash by turns, and a crash takes the
        # other checks with it.
        marked = any(line.intermittent for line in listed.values())
        struck = result.verdict in BAD
        if result.known_issue and result.known_intermittent:
            return Difference([], [])
        add, remove = [], []
        for check in {**listed, **found}:
            old, new = listed.get(check), found.get(check)
            if old and new and old.verdict == new.verdict:
                continue
            if old and old.intermittent and (not new or new.verdict != "unsupported"):
                continue
            if marked and struck and new and new.verdict == NOT_RUN:
                continue
            add += [new] if new else []
            remove += [old] if old else []
        return Difference(add, remove)

    def update(self, result: ResultRecord) -> None:
        """Take a result in place of its lines. One that is marked intermittent stays."""
        key = result.id, result.backend
        kept = {c: line for c, line in self._lines.pop(key, {}).items() if line.intermittent}
        if lines := {line.check: line for line in lines_of(result)} | kept:
            self._lines[key] = lines

    def text(self) -> str:
        lines = sorted(line for lines in self._lines.values() for line in lines.values())
        return "".join(f"{line}\n" for line in [HEADER, *lines])


def read_baseline(path: Path) -> Baseline:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        advice = "; --write-baseline makes one" if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"the baseline {path}: {error.strerror}{advice}") from None
    except UnicodeDecodeError:
        raise InputError(f"the baseline {path} is not UTF-8 text") from None
    if text.startswith("{"):
        raise InputError(f"{path} holds results, which only `report --baseline` takes")
    numbered = enumerate(text.split("\n"), start=1)
    return Baseline.of(line for n, row in numbered for line in _read_line(row, f"{path}:{n}"))


def _read_line(row: str, where: str) -> list[Line]:
    try:
        words = shlex.split(row, comments=True)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if not words:
        return []
    if len(words) < 5 or words[4] not in _VERDICTS or words[5:] not in ([], [_INTERMITTENT]):
        raise InputError(
            f"{where}: expected a case's name, its id, a backend, a check, one of "
            f"{', '.join(_VERDICTS)}, and perhaps {_INTERMITTENT}"
        )
    name, id_, backend, check, verdict = words[:5]
    return [Line(name, id_, backend, check, verdict, len(words) > 5)]


def earlier_baseline(path: Path) -> Baseline:
    """What `--write-baseline` will update. Raises if the file is something else."""
    require_replaceable(path, "a baseline", lambda _: _is_baseline(path))
    return read_baseline(path) if path.exists() else Baseline()


def _is_baseline(path: Path) -> bool:
    try:
        return HEADER in path.read_text(encoding="utf-8") or bool(read_baseline(path)._lines)
    except (InputError, UnicodeDecodeError):
        return False


def write_baseline(path: Path, baseline: Baseline) -> None:
    replace_file(path, [baseline.text().encode()])
