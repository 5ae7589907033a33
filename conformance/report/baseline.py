"""A baseline: what did not pass, as sorted text that is fit to commit and review."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import SoftFileLock, Timeout

from conformance.checks.parameters import PARAMETERS
from conformance.checks.registry import DEFAULT_CHECKS, REGISTRY
from conformance.errors import InputError
from conformance.judging.intermittence import (
    is_excused_as_intermittent,
    is_intermittent,
    is_known_intermittent,
)
from conformance.judging.records import ResultRecord, backend_name
from conformance.judging.verdicts import BAD
from conformance.model.replies import INEXPRESSIBLE
from conformance.report.outputs import replace_file, require_replaceable
from conformance.spec.case import FITTED, STEERED

_TITLE = "# conv-conformance baseline: case, id, backend, check, verdict [intermittent]"
# A baseline does not list what passed, so it says which cases its run could have had. Raise the
# number when a release generates other cases.
HEADER = f"{_TITLE}\n# Generated cases: edition 2"
_NOT_CHECKED = "\n# Not checked. These lines are here so that a check that gets lost shows."
# The verdict of a check that the case lists and the backend never got to.
NOT_RUN = "not-run"
_VERDICTS = (*sorted(BAD), "unsupported", NOT_RUN)
_INTERMITTENT = "intermittent"
# As a name and an id, this stands for every case that has no line of its own for the check.
_EVERY = "*"
_LOCK_SECONDS = 60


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
        case = [_EVERY] * 2 if self.id == _EVERY else map(shlex.quote, [self.name, self.id])
        words = [*case, shlex.quote(self.backend), self.check, self.verdict]
        return " ".join([*words, _INTERMITTENT] if self.intermittent else words)


@dataclass(frozen=True)
class Difference:
    """The edit that would make a baseline agree with one result."""

    add: list[Line]
    remove: list[Line]
    # Whether the run that the baseline comes from did not have the case.
    is_new: bool = False

    def __bool__(self) -> bool:
        return bool(self.add or self.remove)

    def lines(self) -> list[str]:
        edits = [("remove:", self.remove), ("new case:" if self.is_new else "add:   ", self.add)]
        return [f"{verb} {line}" for verb, lines in edits for line in _joined(lines)]


def lines_of(result: ResultRecord, earlier: Mapping[str, str] | None = None) -> list[Line]:
    """One for each check that did not pass: in the result, or in these earlier verdicts."""
    now = {name: check.verdict for name, check in result.checks.items()}
    found = dict(now if earlier is None else earlier)
    replaced = PARAMETERS.replaces if PARAMETERS.name in found else ()
    verdicts = {name: NOT_RUN for name in result.case["checks"] if name not in replaced} | found
    case = result.name, result.id, result.backend
    return [
        Line(*case, check, verdict, earlier is None and _is_marked(result, check))
        for check, verdict in verdicts.items()
        if verdict != "pass"
    ]


def _is_marked(result: ResultRecord, check: str) -> bool:
    return is_intermittent(result, check) or is_known_intermittent(result, check)


def _needs_no_line(result: ResultRecord, check: str) -> bool:
    """No change of the kernel can bring back a case that our interface cannot put to it."""
    return check in result.checks and result.checks[check].kind == INEXPRESSIBLE


def _joined(lines: Iterable[Line]) -> list[Line]:
    """Lines that differ only in their check, as one."""
    checks: dict[Line, list[str]] = defaultdict(list)
    for line in lines:
        checks[replace(line, check="")].append(line.check)
    order = {name: place for place, name in enumerate(REGISTRY)}
    return [
        replace(line, check=",".join(sorted(names, key=lambda name: (order.get(name, -1), name))))
        for line, names in checks.items()
    ]


@dataclass
class Baseline:
    # By case id and backend, and then by check.
    _lines: dict[tuple[str, str], dict[str, Line]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    # Whether a result with no line is of a case that the baseline's run did not have.
    _is_new: Callable[[ResultRecord], bool] = lambda result: False

    @classmethod
    def of(
        cls, lines: Iterable[Line], is_new: Callable[[ResultRecord], bool] = lambda result: False
    ) -> "Baseline":
        baseline = cls(_is_new=is_new)
        for line in lines:
            baseline._lines[line.id, line.backend].setdefault(line.check, line)
        return baseline

    @property
    def lines(self) -> list[Line]:
        return [line for lines in self._lines.values() for line in lines.values()]

    @property
    def backends(self) -> set[str]:
        return {line.backend for line in self.lines}

    @property
    def listed_intermittent(self) -> set[tuple[str, str]]:
        """The id and the backend of each case that has an intermittent line."""
        return {(line.id, line.backend) for line in self.lines if line.intermittent}

    def renamed(self, old: Collection[str], new: str) -> "Baseline":
        lines = (replace(n, backend=new) if n.backend in old else n for n in self.lines)
        return self.of(lines, self._is_new)

    def difference(self, result: ResultRecord) -> Difference:
        general = self._lines.get((_EVERY, result.backend), {})
        listed = {check: line for check, line in general.items() if check in result.case["checks"]}
        own = self._lines.get((result.id, result.backend), {})
        found = difference(listed | own, result)
        # Which cases are steered changes with the kernel's code.
        if own or not (self._is_new(result) or result.file == STEERED):
            return found
        # A new case has lost nothing, and mends nothing. If it fails, that is still a failure.
        failing = [line for line in found.add if line.verdict in BAD and result.unexpected]
        return Difference(failing, [], is_new=True)

    def take(self, run: "Accepted") -> None:
        """Take a run's lines in place of those for the same cases."""
        for key, lines in run.lines.items():
            self._lines[key] = {line.check: line for line in lines}
        for (backend, check), verdicts in run.verdicts.items():
            general = self._lines[_EVERY, backend]
            if run.is_general(backend, check):
                (verdict,) = verdicts
                general[check] = Line(_EVERY, _EVERY, backend, check, verdict)
            elif "pass" in verdicts:
                general.pop(check, None)

    def text(self) -> str:
        def is_implied(line: Line) -> bool:
            general = self._lines.get((_EVERY, line.backend), {}).get(line.check)
            return bool(general and general != line and general.verdict == line.verdict)

        lines = sorted(_joined(line for line in self.lines if not is_implied(line)))
        unchecked = sorted((n for n in lines if n.verdict not in BAD), key=lambda n: n.id != _EVERY)
        rows = [HEADER, *(line for line in lines if line.verdict in BAD)]
        return "".join(f"{row}\n" for row in [*rows, *[_NOT_CHECKED] * bool(unchecked), *unchecked])


def difference(listed: Mapping[str, Line], result: ResultRecord) -> Difference:
    """`listed` has, by check, the lines of what did not pass before."""
    found = {line.check: line for line in lines_of(result)}
    marked = any(line.intermittent for line in listed.values())
    add, remove = [], []
    for check in {**listed, **found}:
        old, new = listed.get(check), found.get(check)
        if not _agrees(old, new, result, marked):
            add += [new] if new else []
            remove += [old] if old and not (new and old.id == _EVERY) else []
    return Difference(add, remove)


def _agrees(old: Line | None, new: Line | None, result: ResultRecord, marked: bool) -> bool:
    """A case is `marked` if any of its lines is intermittent."""
    if not new:
        return not old or old.intermittent
    if is_excused_as_intermittent(result, new.check) or _needs_no_line(result, new.check):
        return True
    if not old or old.id == _EVERY:
        lost_by_chance = marked and new.verdict == NOT_RUN and is_intermittent(result, new.check)
        listed = old is not None and old.verdict == new.verdict
        return listed or lost_by_chance
    if old.intermittent and new.verdict != "unsupported":
        # Such a fault is a wrong value or a crash by turns. But it does not show every time.
        return new.intermittent or old.verdict == new.verdict == NOT_RUN
    return old.verdict == new.verdict


class Accepted:
    """What a run puts into a baseline."""

    def __init__(self, sharded: bool = False) -> None:
        self._sharded = sharded
        # By case id and backend.
        self.lines: dict[tuple[str, str], list[Line]] = {}
        # By backend and check: the verdicts of the cases that could be put to the kernel.
        self.verdicts: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._lacking: set[tuple[str, str]] = set()

    def add(self, result: ResultRecord, left_out: Collection[str]) -> None:
        """`left_out` are the checks for which the backend has no method."""
        lines = [line for line in lines_of(result) if not _needs_no_line(result, line.check)]
        self.lines[result.id, result.backend] = lines
        self._lacking |= {(result.backend, check) for check in left_out}
        for line in lines:
            self.verdicts[result.backend, line.check].add(line.verdict)
        for name, check in result.checks.items():
            if check.verdict == "pass":
                self.verdicts[result.backend, name].add("pass")

    def is_general(self, backend: str, check: str) -> bool:
        """Whether one line can speak for every case: the backend lacks the method, or the rule."""
        verdicts = self.verdicts[backend, check]
        if (backend, check) in self._lacking:
            return verdicts == {NOT_RUN}
        # Another shard may hold a case that passes.
        return verdicts == {"unsupported"} and check not in DEFAULT_CHECKS and not self._sharded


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
    lines = (line for n, row in numbered for line in _read_line(row, f"{path}:{n}"))
    if _TITLE in text and HEADER not in text:
        return Baseline.of(lines, _differs_by_edition)
    return Baseline.of(lines)


def _differs_by_edition(result: ResultRecord) -> bool:
    is_witness = result.file.startswith("backends/known_issues/")
    is_added = result.name.startswith(("reuse[", "streaming-in-half-precision["))
    return result.file == FITTED or is_witness or (is_added and result.file.startswith("cases/"))


def _read_line(row: str, where: str) -> list[Line]:
    try:
        words = shlex.split(row, comments=True)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if not words:
        return []
    if len(words) < 5 or words[4] not in _VERDICTS or words[5:] not in ([], [_INTERMITTENT]):
        raise InputError(
            f"{where}: expected a case's name, its id, a backend, its checks, one of "
            f"{', '.join(_VERDICTS)}, and perhaps {_INTERMITTENT}"
        )
    name, id_, backend, checks, verdict = words[:5]
    backend, marked = backend_name(backend), len(words) > 5
    return [Line(name, id_, backend, check, verdict, marked) for check in checks.split(",")]


def earlier_baseline(path: Path) -> Baseline:
    """What `--write-baseline` will update. Raises if the file is something else."""
    require_replaceable(path, "a baseline", lambda _: _is_baseline(path))
    return read_baseline(path) if path.exists() else Baseline()


def _is_baseline(path: Path) -> bool:
    try:
        return _TITLE in path.read_text(encoding="utf-8") or bool(read_baseline(path).lines)
    except (InputError, UnicodeDecodeError):
        return False


def write_baseline(path: Path, run: Accepted, old_names: Collection[str] = ()) -> None:
    """The file is read again under a lock, as another shard may have written it meanwhile.
    `old_names` are other names that it may have for the run's one backend."""
    lock = SoftFileLock(path.with_name(f".{path.name}.lock"), timeout=_LOCK_SECONDS)
    try:
        with lock:
            baseline = earlier_baseline(path)
            for backend in {backend for _, backend in run.lines} if old_names else ():
                baseline = baseline.renamed(old_names, backend)
            baseline.take(run)
            replace_file(path, [baseline.text().encode()])
    except Timeout:
        raise InputError(
            f"{path} is locked; if no run is writing it, remove {lock.lock_file}"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
