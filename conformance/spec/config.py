"""Backends and known issues: the built-in YAML, and a user's conformance.yaml on top of it."""

import fnmatch
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import Field

from conformance.errors import InputError
from conformance.spec import spelling
from conformance.spec.conditions import Condition, read_condition
from conformance.spec.model import Check
from conformance.spec.source import Problem, line_of, read_yaml
from conformance.spec.validation import Model, unknown, validate

DEFAULT_BACKENDS = ("torch", "tensorflow", "tensorflow-onednn", "jax")
PYTHON_VERSION = re.compile(r"\d+(\.\d+){0,2}")
_BUILT_IN = Path(str(resources.files("conformance.backends"))).resolve()
_FILE_NAMES = ("conformance.yaml", "conformance.yml")
_TEXT_KEYS = (
    "python",
    "env",
    "requires",
    "versions",
    "reason",
    "url",
    "backend",
    "extends",
    "cpu",
    "cpu_without",
)
_CONDITION = "a mapping from keys of a case to values, or a list of such mappings"

Written = dict[str, Any] | list[dict[str, Any]]
BadVerdict = Literal["fail", "error", "crash", "timeout"]
Precision = Literal["float32", "tf32", "float16", "bfloat16"]


class _BackendKeys(Model):
    extends: str | None = Field(None, description="a backend's name")
    adapter: str = Field(
        "", pattern=r".:[^\W\d]\w*$", description="file.py:Class or package.module:Class"
    )
    options: dict[str, Any] = Field({}, description="a mapping")
    env: dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str] = Field(
        {}, description="a mapping from variables to values"
    )
    requires: str | list[str] = Field([], description="a list of requirements")
    python: str | None = Field(None, description="a version such as 3.11, or an interpreter's path")
    index: str | None = Field(None, description="the address of a package index")
    prerelease: bool = Field(False, description="true or false")
    scope: Written | None = Field(None, description=_CONDITION)
    precision: Precision | Annotated[int, Field(ge=2, le=53)] | None = Field(
        None, description="float32, tf32, float16, bfloat16, or a number of significant bits"
    )
    fast_algorithms: bool | Written = Field(False, description=f"true, false, or {_CONDITION}")
    modules: list[str] = Field([], description="a list of modules that must be installed")
    packages: list[str] = Field([], description="a list of the packages that provide the modules")


class _IssueKeys(Model):
    backend: str | list[str] = Field(description="a name, a pattern such as torch*, or a list")
    versions: str | list[str] = Field([], description="requirements such as torch<=2.14.1")
    when: Written = Field({}, description=_CONDITION)
    cpu: str | list[str] = Field([], description="processor flags such as avx2")
    cpu_without: str | list[str] = Field([], description="processor flags such as avx512f")
    checks: Check | list[Check] | None = Field(None, description="a list of checks")
    verdicts: BadVerdict | list[BadVerdict] = Field(
        ["fail"], description="a list of any of fail, error, crash and timeout"
    )
    message: str = Field("", description="text that the failure's message must contain")
    intermittent: bool = Field(False, description="true or false")
    url: str = Field("", description="text")
    reason: str = Field(min_length=1, description="text")


class _FileKeys(Model):
    format: Literal[1] = Field(1, description="1; a later format needs a later conv-conformance")
    backends: dict[str, Any] | None = Field(None, description="a mapping from names to backends")
    known_issues: list[Any] | None = Field(None, description="a list of known issues")


@dataclass(frozen=True)
class Backend:
    name: str
    adapter: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    requires: tuple[str, ...] = ()
    python: str | None = None
    index: str | None = None
    prerelease: bool = False
    scope: Condition | None = None
    precision: str | int | None = None
    fast_algorithms: Condition | None = None
    modules: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    # Where a module adapter may be found besides the interpreter's own path.
    folder: Path | None = None
    # The backends whose kernels this one runs: those it extends while keeping their adapter.
    ancestors: tuple[str, ...] = ()

    @property
    def bundled(self) -> bool:
        return self.adapter.startswith("conformance.backends.")


@dataclass(frozen=True)
class KnownIssue:
    backends: tuple[str, ...]
    versions: tuple[Requirement, ...]
    when: Condition
    cpu: tuple[str, ...]
    checks: tuple[str, ...] | None
    verdicts: tuple[str, ...]
    message: str
    intermittent: bool
    text: str
    built_in: bool
    cpu_without: tuple[str, ...] = ()

    def names(self, backend: Backend) -> bool:
        if self.built_in and not backend.bundled:
            return False
        lineage = (backend.name, *backend.ancestors)
        return any(fnmatch.filter(lineage, pattern) for pattern in self.backends)


@dataclass(frozen=True)
class Config:
    backends: Mapping[str, Backend]
    known_issues: tuple[KnownIssue, ...]
    # The user's file, if there is one.
    path: Path | None

    def backend(self, name: str) -> Backend:
        """A configured backend, or the one that `file.py:Class` stands for."""
        if name in self.backends:
            return self.backends[name]
        if ":" not in name:
            raise InputError(f"{unknown('backend', name, self.backends)} (or give file.py:Class)")
        try:
            return Backend(name, _located(name, Path.cwd()), folder=Path.cwd())
        except Problem as problem:
            raise InputError(str(problem)) from None


def load_config(path: Path | None = None, root: Path | None = None) -> Config:
    """The built-in YAML, then `path`, or else the conformance.yaml in `root` if there is one."""
    paths = [_BUILT_IN / "backends.yaml", _BUILT_IN / "known_issues.yaml"]
    found = [root / name for name in _FILE_NAMES if root and (root / name).is_file()]
    backends: dict[str, Backend] = {}
    issues: list[KnownIssue] = []
    path = path or next(iter(found), None)
    for file in paths + ([path] if path else []):
        document = part = read_yaml(file, _TEXT_KEYS) or {}
        try:
            keys = validate(_FileKeys, document, "the configuration")
            for name in _parents_first(keys.backends or {}):
                part = document["backends"][name]
                backends[name] = _backend(name, part, backends, file.resolve().parent)
            for part in keys.known_issues or []:
                issues.append(_known_issue(part, built_in=file in paths))
        except Problem as problem:
            line = problem.line or line_of(part, problem.key) or 1
            raise InputError(f"{file}:{line}: {problem}") from None
    return Config(backends, tuple(issues), path)


def requirements(written: str | list[str] | tuple[str, ...], key: str) -> tuple[Requirement, ...]:
    try:
        return tuple(map(Requirement, _many(written)))
    except InvalidRequirement as error:
        text = f"{key}: expected requirements such as torch==2.13.0. {str(error).splitlines()[0]}"
        raise Problem(text, key) from None


def package_family(name: str) -> str:
    """One name for a package however it is spelled, and for its CPU-only build."""
    return canonicalize_name(name).removesuffix("-cpu")


def _many(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _parents_first(written: dict[str, Any]) -> list[str]:
    ordered: dict[str, None] = {}
    for name in written:
        chain: list[str] = []
        while name in written and name not in ordered and name not in chain:
            chain.append(name)
            name = str(written[name].get("extends")) if isinstance(written[name], dict) else ""
        ordered |= dict.fromkeys(reversed(chain))
    return list(ordered)


def _located(adapter: str, folder: Path) -> str:
    source, _, name = adapter.rpartition(":")
    if not source.endswith(".py"):
        return adapter
    if not (folder / source).is_file():
        raise Problem(f"adapter={adapter}: there is no file {folder / source}", "adapter")
    return f"{(folder / source).resolve()}:{name}"


def _backend(name: str, written: Any, known: Mapping[str, Backend], folder: Path) -> Backend:
    if isinstance(written, dict) and isinstance(written.get("precision"), str):
        written["precision"] = spelling.value("dtype", written["precision"])
    keys = validate(_BackendKeys, written, f"the backend {name}")
    if keys.extends and keys.extends not in known:
        raise Problem(f"extends: {unknown('backend', keys.extends, known)}", "extends")
    # A name that is given again, with no `extends`, adjusts the earlier backend of that name.
    parent = known.get(keys.extends or name, Backend(name))
    given = {key: getattr(keys, key) for key in keys.model_fields_set - {"extends"}}
    given["options"], given["env"] = {**parent.options, **keys.options}, {**parent.env, **keys.env}
    given |= {key: _many(given[key]) for key in ("requires", "modules", "packages") if key in given}
    requirements(keys.requires, "requires")
    requirements(tuple(keys.packages), "packages")
    if keys.scope is not None:
        given["scope"] = read_condition(keys.scope)
    if "fast_algorithms" in given:
        fast = keys.fast_algorithms
        given["fast_algorithms"] = read_condition({} if fast is True else fast) if fast else None
    if keys.python and not PYTHON_VERSION.fullmatch(keys.python) and Path(keys.python).parent.name:
        given["python"] = str(folder / Path(keys.python).expanduser())
    if keys.adapter:
        given |= {"adapter": _located(keys.adapter, folder), "folder": folder, "ancestors": ()}
    elif keys.extends and folder != _BUILT_IN:
        # Built-in variants differ from their parents on purpose, so they inherit no known issue.
        given["ancestors"] = (parent.name, *parent.ancestors)
    backend = replace(parent, name=name, **given)
    if not backend.adapter:
        raise Problem(f"the backend {name} needs adapter or extends")
    return backend


def _known_issue(written: Any, built_in: bool) -> KnownIssue:
    keys = validate(_IssueKeys, written, "a known issue")
    return KnownIssue(
        backends=_many(keys.backend),
        versions=requirements(keys.versions, "versions"),
        when=read_condition(keys.when),
        cpu=tuple(flag.lower() for flag in _many(keys.cpu)),
        cpu_without=tuple(flag.lower() for flag in _many(keys.cpu_without)),
        checks=None if keys.checks is None else _many(keys.checks),
        verdicts=_many(keys.verdicts),
        message=keys.message,
        intermittent=keys.intermittent,
        text=f"{keys.reason.strip()} ({keys.url})" if keys.url else keys.reason.strip(),
        built_in=built_in,
    )
