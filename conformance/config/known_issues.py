"""Known issues: our findings in backends/known_issues/, and the entries of a user's own list."""

import fnmatch
import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement
from packaging.version import InvalidVersion
from pydantic import Field

from conformance.config.backend import BUILT_IN, ProcessorName
from conformance.config.cpu_flags import cpu_flags, possible_flags
from conformance.config.requirements import package_family, requirements
from conformance.errors import InputError
from conformance.model.processors import PROCESSORS
from conformance.spec import spelling
from conformance.spec.case import Case, Origin
from conformance.spec.conditions import CONDITION, Condition, Written, read_condition
from conformance.spec.files.source import read_yaml
from conformance.spec.keys import CheckName
from conformance.spec.problems import Problem, line_of
from conformance.spec.resolve import resolve
from conformance.spec.validation import Model, choices, many, validate

FINDINGS = BUILT_IN / "known_issues"
FLAG_KEYS = ("cpu", "cpu_without")
_TEXT_KEYS = ("title", "description", "url", "backend", "seen", "fixed", *FLAG_KEYS)
_BadVerdict = Literal["fail", "error", "crash", "timeout"]


class _RuleKeys(Model):
    backend: str | list[str] = Field(description="a name, a pattern such as torch*, or a list")
    when: Written = Field({}, description=CONDITION)
    cpu: str | list[str] = Field([], description="processor flags such as avx2")
    cpu_without: str | list[str] = Field([], description="processor flags such as avx512f")
    checks: CheckName | list[CheckName] | None = Field(None, description="a list of checks")
    verdicts: _BadVerdict | list[_BadVerdict] = Field(
        ["fail"], description="a list of any of fail, error, crash and timeout"
    )
    message: str = Field("", description="text that the failure's message must contain")


class _EntryKeys(_RuleKeys):
    id: str = Field("", description="a short name")
    versions: str | list[str] = Field([], description="requirements such as torch<=2.14.1")
    intermittent: bool = Field(False, description="true or false")
    url: str = Field("", description="text")
    reason: str = Field(min_length=1, description="text")


class _WitnessKeys(Model):
    backend: str = Field(description="a backend's name")
    case: dict[str, Any] = Field(description="the keys of a case")
    processor: ProcessorName | None = Field(None, description=choices(PROCESSORS))
    right_on: ProcessorName | None = Field(None, description=choices(PROCESSORS))


class _FindingKeys(Model):
    title: str = Field(min_length=1, description="one line")
    url: str = Field("", description="the address of the upstream report")
    description: str = Field(min_length=1, description="what goes wrong, and what it takes")
    witness: _WitnessKeys = Field(description="{backend: a name, case: the keys of a case}")
    seen: list[str] = Field(min_length=1, description="a list of releases such as torch==2.13.0")
    fixed: list[str] = Field([], description="a list of releases such as torch==2.14.0")
    device: str = Field("cpu", description="a kind of device, such as cuda, or any")
    when: Written = Field({}, description=CONDITION)
    applies: list[Any] = Field(min_length=1, description="a list of rules")
    intermittent: bool = Field(False, description="true or false")


@dataclass(frozen=True)
class Rule:
    """Which verdicts a known issue makes expected, and where."""

    backends: tuple[str, ...]
    when: Condition
    cpu: tuple[str, ...]
    cpu_without: tuple[str, ...]
    checks: tuple[str, ...] | None
    verdicts: tuple[str, ...]
    message: str

    def names(self, backends: Collection[str]) -> bool:
        return any(fnmatch.filter(backends, pattern) for pattern in self.backends)

    def fits(self, cpu: Collection[str], architecture: str) -> bool:
        """Where the processor's flags are unknown, it may be any of its architecture."""
        if not cpu:
            return possible_flags(architecture).issuperset(self.cpu)
        has_all = all(flag in cpu for flag in self.cpu)
        return has_all and not any(flag in cpu for flag in self.cpu_without)


@dataclass(frozen=True, eq=False)
class KnownIssue:
    """An entry of a user's configuration."""

    id: str
    title: str
    url: str
    rules: tuple[Rule, ...]
    intermittent: bool
    versions: tuple[Requirement, ...]

    @property
    def text(self) -> str:
        return f"{self.title} ({self.url})" if self.url else self.title

    def holds_for(self, versions: Mapping[str, str], device: str) -> bool:
        return all(_satisfied(requirement, versions) for requirement in self.versions)


@dataclass(frozen=True, eq=False)
class Finding(KnownIssue):
    """A framework's fault. `versions` are the releases on which it was seen."""

    description: str
    fixed: tuple[Requirement, ...]
    device: str
    witness_backend: str
    witness: Case
    # If it was found under an emulator: on which processor, and on which the witness is right.
    processor: str | None
    right_on: str | None

    def holds_for(self, versions: Mapping[str, str], device: str) -> bool:
        """It holds from the first release on which it was seen, until one that has fixed it."""
        present = {package_family(name) for name in versions}
        packages = present & {package_family(release.name) for release in self.versions}
        reached = {package_family(r.name) for r in self.versions if _reached(r, versions)}
        fixed = any(_reached(release, versions) for release in self.fixed)
        here = self.device in ("any", (device or "cpu").partition(":")[0])
        return here and bool(packages) and packages == reached and not fixed


def _reached(release: Requirement, versions: Mapping[str, str]) -> bool:
    return _satisfied(Requirement(str(release).replace("==", ">=")), versions)


def _satisfied(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    try:
        return any(
            package_family(name) == package_family(requirement.name)
            and requirement.specifier.contains(version, prereleases=True)
            for name, version in versions.items()
        )
    except InvalidVersion:
        return False


def read_entry(written: Any) -> KnownIssue:
    keys = validate(_EntryKeys, written, "a known issue")
    versions = requirements(many(keys.versions), "versions")
    rules = (_rule(keys),)
    return KnownIssue(keys.id, keys.reason.strip(), keys.url, rules, keys.intermittent, versions)


@functools.cache
def built_in_findings() -> tuple[Finding, ...]:
    return tuple(map(read_finding, sorted(FINDINGS.glob("*/*.yaml"), key=lambda path: path.name)))


def read_finding(path: Path) -> Finding:
    document = read_yaml(path, _TEXT_KEYS)
    try:
        keys = validate(_FindingKeys, document, "a known issue")
        if keys.witness.processor and not keys.witness.right_on:
            raise Problem("an emulator can be wrong too, so say where it is right_on", "witness")
        return Finding(
            processor=keys.witness.processor,
            right_on=keys.witness.right_on,
            id=path.stem,
            title=keys.title,
            url=keys.url,
            rules=tuple(
                _rule(validate(_RuleKeys, one, "a rule"), keys.when) for one in keys.applies
            ),
            intermittent=keys.intermittent,
            versions=requirements(keys.seen, "seen"),
            description=keys.description.strip(),
            fixed=requirements(keys.fixed, "fixed"),
            device=keys.device,
            witness_backend=keys.witness.backend,
            witness=_witness(path, keys, line_of(document, "witness") or 1),
        )
    except Problem as problem:
        line = problem.line or line_of(document, problem.key) or 1
        raise InputError(f"{path}:{line}: {problem}") from None


def _witness(path: Path, keys: _FindingKeys, line: int) -> Case:
    case = spelling.keys(keys.witness.case)
    origin = Origin(
        name=path.stem,
        file=f"backends/known_issues/{path.parent.name}/{path.name}",
        line=line,
        source=keys.url,
        tags=many(case.pop("tags", [])),
        reported_backend=keys.witness.backend,
    )
    return resolve(case, origin=origin)


def _rule(keys: _RuleKeys, shared: Written | None = None) -> Rule:
    return Rule(
        backends=many(keys.backend),
        when=read_condition(shared or {}) & read_condition(keys.when),
        cpu=cpu_flags(many(keys.cpu), "cpu"),
        cpu_without=cpu_flags(many(keys.cpu_without), "cpu_without"),
        checks=None if keys.checks is None else many(keys.checks),
        verdicts=many(keys.verdicts),
        message=keys.message,
    )
