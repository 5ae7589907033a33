"""Finds the two neighbouring releases of a package between which a verdict changed."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import VERSION_PATTERN, InvalidVersion, Version

from conformance.config.backend import Backend
from conformance.config.requirements import package_name, requirements
from conformance.errors import InputError
from conformance.judging.symptoms import Symptom
from conformance.judging.verdicts import BAD
from conformance.running.processes.environments import CannotStart, resolve
from conformance.spec.case import Case
from conformance.spec.problems import Problem
from conformance.triage.bench import Bench, progress, with_pins
from conformance.triage.shrink import provoke, symptoms


def bisect(
    bench: Bench, cases: list[Case], backend: Backend, package: str, good: str, bad: str | None
) -> int:
    good_end, bad_end = _version(good), _version(bad or _pinned_version(backend, package))
    if good_end == bad_end:
        raise InputError("--good and --bad are the same release")
    try:
        requirements([f"{package}=={good_end}"], "--package")
    except Problem as problem:
        raise InputError(str(problem)) from None

    def failures(version: Version, cases: list[Case]) -> dict[Case, list[Symptom]]:
        release = replace(backend, requires=with_pins(backend, (f"{package}=={version}",)))
        with bench.start(release, known_issues=False) as runner:
            trials = [provoke(runner, case, 1) for case in runner.offer.adapt(cases)]
        if all(check.verdict == "unsupported" for t in trials for check in t.checks.values()):
            raise CannotStart(f"every case is unsupported on {package} {version}")
        return {trial.case: symptoms(trial) for trial in trials if trial.verdict in BAD}

    at_bad = failures(bad_end, cases)
    if not at_bad:
        raise InputError(f"{package} {bad_end} is given as bad, but nothing fails on it")
    progress(f"{package} {bad_end}: bad")
    at_good = failures(good_end, list(at_bad))
    changed = [case for case in at_bad if case not in at_good]
    if not changed:
        raise InputError(f"{package} {good_end} is given as good, but the same cases fail on it")
    case = changed[0]
    progress(f"{package} {good_end}: good\nfollowing {case.name}")

    def is_bad(version: Version) -> bool | None:
        try:
            found = failures(version, [case]).get(case, [])
        except CannotStart as error:
            progress(f"{package} {version}: skipped; {' '.join(str(error).split())[:200]}")
            return None
        if found and not {(s.check, s.verdict) for s in found} & {
            (s.check, s.verdict) for s in at_bad[case]
        }:
            progress(f"{package} {version}: skipped; another failure ({found[0].verdict})")
            return None
        progress(f"{package} {version}: {'bad' if found else 'good'}")
        return bool(found)

    older, newer = sorted([good_end, bad_end])
    between = releases_between(backend, package, older, newer)
    progress(f"{len(between)} releases lie between them")
    before, skipped, after = search([older, *between, newer], is_bad, older == bad_end)
    if older == bad_end:
        print(f"{case.name} was fixed in {package} {after}: {before} is the last bad release.")
    else:
        print(f"{case.name} broke in {package} {after}: {before} is the last good release.")
    if skipped:
        listed = ", ".join(map(str, skipped))
        print(f"The change may lie in a release that could not be tried: {listed}")
    return 0


def search(
    releases: Sequence[Version], is_bad: Callable[[Version], bool | None], oldest_is_bad: bool
) -> tuple[Version, list[Version], Version]:
    """The last release like the oldest, those skipped after it, and the first like the newest."""
    usable = list(releases)
    while len(usable) > 2:
        middle = len(usable) // 2
        verdict = is_bad(usable[middle])
        if verdict is None:
            del usable[middle]
        else:
            usable = usable[middle:] if verdict == oldest_is_bad else usable[: middle + 1]
    before, after = usable
    return before, [release for release in releases if before < release < after], after


def releases_between(
    backend: Backend, package: str, older: Version, newer: Version
) -> list[Version]:
    """Asked of uv one at a time, so that its own settings for indexes and pre-releases apply.

    It never chooses a release that is yanked or has no wheel for this Python, but names such
    releases when it says why none is left.
    """
    found = {older, newer}
    while True:
        unseen = [f">={older.public}", f"<={newer.public}", *(f"!={v}" for v in sorted(found))]
        try:
            line = resolve(
                backend, [package + ",".join(unseen)], "--no-deps", "--only-binary=:all:"
            )[0]
            named = {Version(line.partition("==")[2].split()[0])}
        except CannotStart as error:
            if "No solution found" not in str(error):
                raise
            named = _named_releases(error.whole, package)
        named = {v for v in named if older < v < newer} - found
        if not named:
            between = sorted(found - {older, newer})
            return [v for v in between if backend.prerelease or not v.is_prerelease]
        found |= named


def _named_releases(text: str, package: str) -> set[Version]:
    bounds = re.findall(rf"{re.escape(package_name(package))}((?:,?[<>=]=?\d[\w.!+]*\w?)+)", text)
    words = (word.rstrip(".") for found in bounds for word in re.findall(r"\d[\w.!+]*", found))
    return {Version(word) for word in words if re.fullmatch(VERSION_PATTERN, word, re.VERBOSE)}


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise InputError(f"{text!r} is not a version") from None


def _pinned_version(backend: Backend, package: str) -> str:
    for requirement in backend.requires:
        if package_name(requirement) == package_name(package) and "==" in requirement:
            return requirement.partition("==")[2]
    others = f" (it has {', '.join(backend.requires)})" if backend.requires else ""
    raise InputError(f"the case reports no version of {package}{others}; give --bad")
