"""From the arguments of `assert_conforms` to a backend, an adapter and cases."""

import os
import sys
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from conformance.model.adapter import Adapter
from conformance.spec.case import Case
from conformance.spec.likes import LIKES, like_name
from conformance.spec.loader import default_cases, load, load_mapping
from conformance.worker.loading import load_object

CaseSource = str | os.PathLike[str] | Mapping[str, Any]


def name_of_like(like: object) -> str:
    """A framework that is not imported cannot be the one that was meant."""
    for name in LIKES:
        package, _, rest = name.partition(".")
        module = sys.modules.get("tensorflow" if package == "tf" else package)
        if module and attrgetter(rest)(module) is like:
            return name
    return like_name(like if isinstance(like, str) else repr(like))


def adapter_for(subject: Any, like: str, device: str | None) -> Adapter:
    options = {"device": device} if device else {}
    is_class = isinstance(subject, type) and issubclass(subject, Adapter)
    if like and (is_class or isinstance(subject, Adapter) or not callable(subject)):
        raise TypeError(f"with like, the subject must be a function, not {subject!r}")
    if like:
        subject, options = load_object(LIKES[like].adapter), options | {"function": subject}
    elif isinstance(subject, Adapter) and device:
        raise TypeError("device is for a function or a class; give an adapter its own options")
    elif not (is_class or isinstance(subject, Adapter)):
        raise TypeError(
            "the subject is not an Adapter, so say with like= which function it stands in for: "
            + ", ".join(LIKES)
        )
    adapter: Adapter = subject if isinstance(subject, Adapter) else subject(options)
    return adapter


def cases_from(given: CaseSource | Iterable[CaseSource] | None) -> list[Case]:
    if given is None:
        return default_cases()
    sources = [given] if isinstance(given, str | os.PathLike | Mapping) else list(given)
    cases = []
    for number, source in enumerate(sources, start=1):
        if isinstance(source, Mapping):
            cases += load_mapping(source, number)
        else:
            for file in _files(Path(source)):
                cases += load(file, large=None).cases
    return cases


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(
        f for f in path.rglob("*") if f.name.lower().endswith((".conv.yaml", ".conv.yml"))
    )
