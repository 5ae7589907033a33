"""Package requirements, as configuration and case files write them."""

import re
from collections.abc import Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from conformance.spec.problems import Problem


def requirements(written: Iterable[str], key: str) -> tuple[Requirement, ...]:
    try:
        return tuple(map(Requirement, written))
    except InvalidRequirement as error:
        text = f"{key}: expected requirements such as torch==2.13.0. {str(error).splitlines()[0]}"
        raise Problem(text, key) from None


def package_name(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


def package_family(requirement: str) -> str:
    """One name for a package however it is spelled, and for its CPU-only build."""
    return package_name(requirement).removesuffix("-cpu")
