"""From a case file to its cases."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from conformance.errors import InputError
from conformance.spec import limits, spelling
from conformance.spec.case import Case, Origin
from conformance.spec.conditions import read_condition
from conformance.spec.files.heading import File, Heading
from conformance.spec.files.matrix import Matrix, read_matrix
from conformance.spec.files.source import read_yaml
from conformance.spec.keys import Keys
from conformance.spec.problems import Contradiction, Located, Problem, line_of
from conformance.spec.resolve import resolve
from conformance.spec.validation import many, unknown, validate

_TEXT_KEYS = ("name", "description", "source", "tags", "reported")
_ALL_KEYS = [*Heading.model_fields, *Keys.model_fields]


@dataclass
class Loaded:
    cases: list[Case] = field(default_factory=list)
    # Combinations that have no meaning.
    dropped: int = 0
    # Entries that were held back as slow, whole or in part.
    slow: int = 0
    # The same for those tagged large.
    large: int = 0
    # Whether it asks for the cases that are made for each backend.
    fitted: bool = False
    # Whether it asks for the witnesses of the findings.
    witnesses: bool = False

    def wants(self, origin: Origin, separable: bool, full: bool, large: bool | None) -> bool:
        """Whether to expand an entry. One that is held back is counted."""
        if large and "large" not in origin.tags:
            return False
        # On dense data the tag is a word like any other.
        if large is False and separable and "large" in origin.tags:
            self.large += 1
            return False
        if not full and "slow" in origin.tags:
            self.slow += 1
            return False
        return True


def load(
    path: Path, shown: str | None = None, full: bool = True, large: bool | None = False
) -> Loaded:
    """`shown` is the file's name in messages and results. `large` asks for the cases with that tag
    in place of the others; None takes both."""
    shown = shown or str(path)
    document = read_yaml(path, _TEXT_KEYS, shown)
    if document == {"cases": "known_issues"}:
        return Loaded(witnesses=True)
    if document == {"cases": "fitted"}:
        return Loaded(fitted=not large)
    loaded, entry = Loaded(), document
    try:
        if not isinstance(document, dict) or "name" in document:
            raise Problem("a case file starts with cases: and lists its cases under it")
        entries = validate(File, document, "a case file").cases
        plans, lines, total = [], dict[str, int](), 0
        for entry in entries:
            if not isinstance(entry, Located):
                raise Problem("each case must be a mapping", line=line_of(document, "cases"))
            entry = spelling.keys(entry)
            origin, matrix = _plan(entry, shown)
            if (name := plain_name(origin.name)) in lines:
                raise Problem(f"name={origin.name} is already used on line {lines[name]}", "name")
            if (total := total + matrix.size) > limits.CASES_PER_FILE:
                raise Problem(f"the file is over the limit of {limits.CASES_PER_FILE:,} cases")
            lines[name] = origin.line
            plans.append((entry, origin, matrix))
        for entry, origin, matrix in plans:
            if loaded.wants(origin, "separable" in many(entry.get("data")), full, large):
                _expand(entry, origin, matrix, path.parent, loaded)
    except Problem as problem:
        line = problem.line or line_of(entry, problem.key) or 1
        raise InputError(f"{shown}:{line}: {problem}") from None
    if not full:
        loaded.slow += len({c.origin.name for c in loaded.cases if "slow" in c.origin.tags})
        loaded.cases = [case for case in loaded.cases if "slow" not in case.origin.tags]
    return loaded


def load_mapping(keys: Mapping[str, Any], number: int) -> list[Case]:
    """The cases of one entry that a program gives. It needs no name."""
    loaded = Loaded()
    try:
        entry = spelling.keys({"name": f"case-{number}", **as_yaml(keys)})
        _expand(entry, *_plan(entry, ""), Path(), loaded)
    except Problem as problem:
        raise InputError(f"case {number}: {problem}") from None
    return loaded.cases


def as_yaml(value: Any) -> Any:
    """Tuples and arrays as lists, and a framework's dtype as its name."""
    if isinstance(value, Mapping):
        return {key: as_yaml(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_yaml(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type):
        return value.__name__
    return value.tolist() if hasattr(value, "tolist") else getattr(value, "name", str(value))


def plain_name(name: str) -> str:
    """A name without the characters that have a meaning in pytest's node ids."""
    return name.replace("::", "..").replace("[", "(").replace("]", ")")


def _plan(entry: Located, shown: str) -> tuple[Origin, Matrix]:
    for key in entry:
        if key not in _ALL_KEYS:
            raise Problem(unknown("key", key, _ALL_KEYS), key)
    heading = validate(Heading, _part(entry, Heading), "a case")
    validate(Keys, _part(entry, Keys), "a case")
    versions = heading.reported.versions if heading.reported else []
    if isinstance(versions, dict):
        versions = [f"{package}=={version}" for package, version in versions.items()]
    elif isinstance(versions, str):
        versions = re.split(r"[,\s]+(?=[A-Za-z])", versions)
    tags = re.split(r"[,\s]+", heading.tags) if isinstance(heading.tags, str) else heading.tags
    origin = Origin(
        name=heading.name,
        file=shown,
        line=entry.line,
        description=heading.description.strip(),
        source=heading.source,
        tags=tuple(tag.lower() for tag in tags if tag),
        reported_backend=heading.reported.backend if heading.reported else None,
        reported_versions=tuple(versions),
        reported_python=heading.reported.python if heading.reported else None,
    )
    return origin, read_matrix(heading, entry)


def _part(entry: Located, model: type[Heading | Keys]) -> dict[str, Any]:
    fields = model.model_fields
    return {key: value for key, value in entry.items() if key in fields}


def _expand(entry: Located, origin: Origin, matrix: Matrix, folder: Path, loaded: Loaded) -> None:
    base = _part(entry, Keys)
    cases: dict[str, Case] = {}
    first: list[Contradiction] = []

    def accept(keys: dict[str, Any], label: str, planned: bool) -> bool:
        try:
            cases[label] = resolve(base | keys, folder, origin, label)
        except Contradiction as contradiction:
            if not matrix.axes:
                raise
            first[:] = first or [contradiction]
            loaded.dropped += planned
            return False
        except Problem as problem:
            raise Problem(
                f"with {label}: {problem}" if label else str(problem), problem.key
            ) from None
        return True

    rows = matrix.rows(accept)
    if not rows:
        cause = first[0] if first else "exclude removes them all"
        raise Problem(f"no combination of the matrix is left: {cause}", "matrix")
    slow = read_condition(entry.get("slow", []))
    marked = replace(origin, tags=(*origin.tags, "slow"))
    expanded = [cases[matrix.combination(row)[1]] for row in rows]
    loaded.cases += [replace(c, origin=marked) if slow.holds(c) else c for c in expanded]
