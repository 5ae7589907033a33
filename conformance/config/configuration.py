"""The configuration: the built-in backends and findings, and a user's conformance.yaml on top."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from conformance.config import known_issues
from conformance.config.backend import BUILT_IN, Backend, library_fields, located, read_backend
from conformance.config.known_issues import KnownIssue, built_in_findings, read_entry
from conformance.errors import InputError
from conformance.spec.files.source import read_yaml
from conformance.spec.problems import Problem, line_of
from conformance.spec.validation import Model, unknown, validate

DEFAULT_BACKENDS = ("torch", "tensorflow", "tensorflow-onednn", "jax")
_FILE_NAMES = ("conformance.yaml", "conformance.yml")
_TEXT_KEYS = (
    "python",
    "env",
    "requires",
    "extends",
    "id",
    "reason",
    "url",
    "backend",
    "versions",
)
_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|dll)$")


class _FileKeys(Model):
    format: Literal[1] = Field(1, description="1; a later format needs a later conv-conformance")
    backends: dict[str, Any] | None = Field(None, description="a mapping from names to backends")
    known_issues: list[Any] | None = Field(None, description="a list of known issues")


@dataclass(frozen=True)
class Config:
    backends: Mapping[str, Backend]
    known_issues: tuple[KnownIssue, ...]
    # The user's file, if there is one.
    path: Path | None
    # The one that the command line names for every backend.
    processor: str | None = None

    def backend(self, name: str) -> Backend:
        """A configured backend, or the one that `file.py:Class` or a library's path stands for."""
        try:
            return self._named(name).on(self.processor)
        except Problem as problem:
            raise InputError(str(problem)) from None

    def _named(self, name: str) -> Backend:
        if name in self.backends:
            return self.backends[name]
        if _LIBRARY.search(name):
            return Backend(name, folder=Path.cwd(), **library_fields(name, Path.cwd()))
        if ":" not in name:
            others = "or give file.py:Class, or a shared library's path"
            raise Problem(f"{unknown('backend', name, self.backends)} ({others})")
        return Backend(name, located(name, Path.cwd()), folder=Path.cwd())


def load_config(
    path: Path | None = None, root: Path | None = None, processor: str | None = None
) -> Config:
    """What is built in, then `path`, or else the conformance.yaml in `root` if there is one."""
    found = [root / name for name in _FILE_NAMES if root and (root / name).is_file()]
    path = path or next(iter(found), None)
    return replace(_extended(_built_in(), path) if path else _built_in(), processor=processor)


@functools.cache
def _built_in() -> Config:
    backends = _extended(Config({}, (), None), BUILT_IN / "backends.yaml").backends
    return Config(backends, built_in_findings(), None)


def _extended(config: Config, path: Path) -> Config:
    backends = dict(config.backends)
    issues = list(config.known_issues)
    document = read_yaml(path, (*_TEXT_KEYS, *known_issues.FLAG_KEYS)) or {}
    part = document
    try:
        keys = validate(_FileKeys, document, "the configuration")
        for name in _parents_first(keys.backends or {}):
            part = document["backends"][name]
            backends[name] = read_backend(name, part, backends, path.resolve().parent)
        for part in keys.known_issues or []:
            issues.append(read_entry(part))
    except Problem as problem:
        line = problem.line or line_of(part, problem.key) or 1
        raise InputError(f"{path}:{line}: {problem}") from None
    return Config(backends, tuple(issues), path)


def _parents_first(written: dict[str, Any]) -> list[str]:
    ordered: dict[str, None] = {}
    for name in written:
        chain: list[str] = []
        while name in written and name not in ordered and name not in chain:
            chain.append(name)
            name = str(written[name].get("extends")) if isinstance(written[name], dict) else ""
        ordered |= dict.fromkeys(reversed(chain))
    return list(ordered)
