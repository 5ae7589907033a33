"""Which source files are a subject's own."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import os
import sys
import sysconfig
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

from conformance.model.adapter import CannotCheck

# A subject may be one of their functions, or call them. They are still not its own code.
_FRAMEWORKS = ("conformance", "equinox", "flax", "jax", "keras", "numpy", "tensorflow", "torch")
_PACKAGE = Path(__file__).resolve().parents[2]


def file_filter(subjects: Sequence[Any], cover: bool | Sequence[str]) -> Callable[[str], bool]:
    """`cover` names files, folders and modules. Without it, a subject's code is its own package,
    and whatever else is not installed."""
    named = not isinstance(cover, bool)
    packages = [_package_of(subject) for subject in subjects]
    names = [n for n in packages if n not in _FRAMEWORKS] if isinstance(cover, bool) else cover
    for name in names if named else ():
        if not any(paths_of(name)):
            raise CannotCheck(f"cover names {name}, which is no file, folder or module")
    roots = [root for name in names for root in paths_of(name, is_module=not named)]

    @functools.lru_cache(maxsize=None)
    def is_own(filename: str) -> bool:
        path = Path(filename).resolve()
        if not os.path.isfile(path) or _is_ours(path):
            return False
        if any(root == path or root in path.parents for root in roots):
            return named or not _is_standard(path)
        return not (named or _is_installed(path) or _is_standard(path))

    return is_own


def paths_of(name: str, is_module: bool = False) -> Iterator[Path]:
    """None, if it is neither a file nor a module."""
    if not is_module and os.path.exists(name):
        yield Path(name).resolve()
        return
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return
    if spec:
        places = spec.submodule_search_locations or [spec.origin or ""]
        yield from (Path(place).resolve() for place in places if place)


def _package_of(subject: Any) -> str:
    while isinstance(subject, functools.partial):
        subject = subject.func
    # As with `apply` of an autograd function, a method is its owner's.
    subject = subject.__self__ if inspect.ismethod(subject) else subject
    return str(getattr(subject, "__module__", None) or "builtins").partition(".")[0]


def _is_ours(path: Path) -> bool:
    backends = getattr(sys.modules.get("conformance.backends"), "__path__", ())
    return any(Path(folder).resolve() in path.parents for folder in (_PACKAGE, *backends))


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _is_standard(path: Path) -> bool:
    return Path(sysconfig.get_path("stdlib")).resolve() in path.parents and not _is_installed(path)
