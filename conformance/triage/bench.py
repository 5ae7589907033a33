"""What the triage commands share: a configuration, and cases with the backend to try them on."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from conformance.config.backend import Backend
from conformance.config.configuration import Config, load_config
from conformance.config.requirements import package_family, package_name, requirements
from conformance.errors import InputError
from conformance.generation.bundled import BUNDLED, bundled_files, load
from conformance.running.processes.environments import CannotStart
from conformance.running.runner import DEFAULT_TIMEOUT, Runner, Settings
from conformance.spec.case import Case
from conformance.spec.problems import Problem

# A case file comes from a stranger, so it may name releases of these packages and of no others.
_COMPANIONS = {"numpy", "scipy", "ml-dtypes", "jaxlib", "protobuf", "setuptools", "tensorflow"}


@dataclass(frozen=True)
class Bench:
    config: Config
    settings: Settings

    @classmethod
    def create(
        cls, config: str | None, timeout: float | None, processor: str | None = None
    ) -> Self:
        loaded = load_config(Path(config) if config else None, Path.cwd(), processor)
        return cls(loaded, Settings(timeout or DEFAULT_TIMEOUT))

    def start(self, backend: Backend, known_issues: bool = True) -> Runner:
        try:
            return Runner(backend, self.config.known_issues if known_issues else (), self.settings)
        except CannotStart as error:
            raise CannotStart(f"the backend {backend.name} cannot start: {error}") from None

    def load(
        self, file: Path | None, texts: list[str], backend: str | None
    ) -> tuple[list[Case], Backend]:
        """The cases whose name holds one of `texts`, and the backend given or else reported.

        With no file, they are the bundled ones; slow and large ones only if `texts` ask.
        """
        files = [file] if file else bundled_files()
        full, large = (True, None) if file or texts else (False, False)
        cases = [case for path in files for case in load(path, full=full, large=large).cases]
        if backend and not file:
            # The texts may name a fitted case, which only the started backend can tell.
            return cases, self.config.backend(backend)
        cases, file = named(cases, texts, file), file or BUNDLED
        if backend:
            return cases, self.config.backend(backend)
        places = {
            (origin.reported_backend, origin.reported_versions, origin.reported_python)
            for origin in (case.origin for case in cases)
        }
        if len(places) > 1:
            raise InputError(f"{file}: its cases report different backends; use -k or --backend")
        name, versions, python = places.pop()
        where = f"{cases[0].origin.file}:{cases[0].origin.line}"
        if not name or name not in self.config.backends:
            cause = f"{name!r} is not a configured backend" if name else "no backend is reported"
            raise InputError(f"{where}: {cause}; give --backend")
        return cases, _as_reported(self.config.backend(name), versions, python, where)


def named(cases: list[Case], texts: list[str], file: Path | None) -> list[Case]:
    for text in texts or [""]:
        if not any(text in case.name for case in cases):
            raise InputError(f"{file or BUNDLED}: no case has {text!r} in its name")
    return [case for case in cases if any(text in case.name for text in texts or [""])]


def _as_reported(
    backend: Backend, versions: tuple[str, ...], python: str | None, where: str
) -> Backend:
    if not versions:
        return replace(backend, python=python or backend.python)
    own = [package_name(package) for package in backend.packages]
    if len(versions) == 1 and versions[0][:1].isdigit() and own:
        versions = (f"{own[0]}=={versions[0]}",)
    try:
        wanted = requirements(versions, "reported")
    except Problem as problem:
        raise InputError(f"{where}: {problem}") from None
    for requirement in wanted:
        if requirement.url or package_name(requirement.name) not in {*own, *_COMPANIONS}:
            raise InputError(
                f"{where}: reported asks to install {requirement}, which is no part of "
                f"{backend.name}. If you trust it, put it under requires in conformance.yaml"
            )
    return replace(backend, requires=with_pins(backend, versions), python=python or backend.python)


def with_pins(backend: Backend, pins: tuple[str, ...]) -> tuple[str, ...]:
    """The backend's requirements, with these in place of those for the same packages."""
    pinned = set(map(package_family, pins))
    own = backend.requires or backend.packages
    return (
        *pins,
        *(requirement for requirement in own if package_family(requirement) not in pinned),
    )


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
