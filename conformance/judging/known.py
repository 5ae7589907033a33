"""Decides which bad verdicts a known issue makes expected."""

from collections.abc import Collection, Iterable, Mapping

from packaging.requirements import Requirement
from packaging.version import InvalidVersion

from conformance.judging.records import CheckRecord
from conformance.judging.verdicts import BAD, FATAL
from conformance.spec.config import Backend, KnownIssue, package_family


def issues_of(
    issues: Iterable[KnownIssue],
    backend: Backend,
    versions: Mapping[str, str],
    cpu: Collection[str],
) -> list[KnownIssue]:
    """The issues that apply to a backend in these versions, on a processor with these flags."""
    return [
        issue
        for issue in issues
        if issue.names(backend)
        and all(flag in cpu for flag in issue.cpu)
        and not any(flag in cpu for flag in issue.cpu_without)
        and all(_satisfied(requirement, versions) for requirement in issue.versions)
    ]


def _satisfied(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    try:
        return any(
            package_family(name) == package_family(requirement.name)
            and requirement.specifier.contains(version, prereleases=True)
            for name, version in versions.items()
        )
    except InvalidVersion:
        return False


def excused(issue: KnownIssue, checks: Mapping[str, CheckRecord]) -> set[str]:
    matching = {
        name
        for name, check in checks.items()
        if check.verdict in issue.verdicts
        and issue.message in f"{check.detail}\n{check.diagnosis or ''}"
    }
    named = {name for name in matching if issue.checks is None or name in issue.checks}
    # One call computes several gradients, and nobody can tell which of them killed it.
    if any(checks[name].verdict in FATAL for name in named):
        named |= {name for name in matching if checks[name].verdict in FATAL}
    return named


def disproved(issue: KnownIssue, checks: Mapping[str, CheckRecord]) -> bool:
    """Whether the checks that an issue names ran and passed, though it says they never do."""
    named = [
        check for name, check in checks.items() if issue.checks is None or name in issue.checks
    ]
    verdicts = {check.verdict for check in named}
    return not issue.intermittent and "pass" in verdicts and not verdicts & BAD
