"""The cases that come with the package: those of cases/, and the witness of each finding."""

import functools
from dataclasses import replace
from importlib import resources
from pathlib import Path

from conformance.config.known_issues import built_in_findings
from conformance.spec.case import Case
from conformance.spec.files import loader

BUNDLED = Path(str(resources.files("conformance.cases"))).resolve()


def load(
    path: Path, shown: str | None = None, full: bool = True, large: bool | None = False
) -> loader.Loaded:
    """Any case file, as `loader.load` reads it, and the witnesses if it asks for those."""
    loaded = loader.load(path, shown, full, large)
    for case in (finding.witness for finding in built_in_findings()) if loaded.witnesses else ():
        if loaded.wants(case.origin, case.separable, full, large):
            loaded.cases.append(case)
    if path.resolve().is_relative_to(BUNDLED):
        loaded.cases = [replace(c, origin=replace(c.origin, is_bundled=True)) for c in loaded.cases]
    return loaded


def bundled_files() -> list[Path]:
    return sorted(BUNDLED.rglob("*.conv.yaml"))


@functools.cache
def default_cases() -> list[Case]:
    shown = {path: f"cases/{path.relative_to(BUNDLED).as_posix()}" for path in bundled_files()}
    return [case for path, name in shown.items() for case in load(path, name, full=False).cases]
