"""The keys of a condition that ask about the device, which is known once a backend has started."""

import fnmatch
from collections.abc import Callable, Mapping
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion

from conformance.spec.problems import Problem

Facts = Mapping[str, str]
DeviceTest = Callable[[Facts], bool]
_VERSIONS = ("driver", "cudnn", "onednn")
DEVICE_KEYS = ("device", "device_model", *_VERSIONS)


def device_test(key: str, wanted: Any) -> DeviceTest:
    """A fact that the backend does not tell fits no value."""
    if isinstance(wanted, dict) and list(wanted) == ["not"]:
        opposite = device_test(key, wanted["not"])
        return lambda facts: not opposite(facts)
    if isinstance(wanted, list) and wanted:
        tests = [device_test(key, option) for option in wanted]
        return lambda facts: any(test(facts) for test in tests)
    if key in _VERSIONS:
        releases = _releases(key, wanted)
        return lambda facts: _is_among(facts.get(key, ""), releases)
    if not isinstance(wanted, str):
        raise Problem(f"{key}={wanted!r}: expected text, in which * stands for any")
    pattern = f"*{wanted}*" if key == "device_model" else wanted
    return lambda facts: fnmatch.fnmatch(facts.get(key, "").lower(), pattern.lower())


def _releases(key: str, wanted: Any) -> SpecifierSet:
    advice = f'{key}={wanted!r}: expected a version or a range in quotes, such as "9.1" or "<9.10"'
    # Unquoted, 9.10 would be read as the number 9.1.
    if not isinstance(wanted, str | int):
        raise Problem(advice)
    try:
        return SpecifierSet(f"=={wanted}.*" if str(wanted)[:1].isdigit() else str(wanted))
    except InvalidSpecifier:
        raise Problem(advice) from None


def _is_among(version: str, releases: SpecifierSet) -> bool:
    try:
        return bool(version) and releases.contains(version, prereleases=True)
    except InvalidVersion:
        return False
