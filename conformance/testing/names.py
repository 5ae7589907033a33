"""What a baseline calls the subject of `assert_conforms`, so that no other gets its lines."""

import functools
import inspect
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conformance.config.configuration import load_config
from conformance.model.adapter import Adapter
from conformance.worker.loading import function_name


def baseline_name(subject: Any) -> str | None:
    """`module:name`, as a configuration would write it. None if that would fit other kernels."""
    if isinstance(subject, Adapter):
        options = getattr(subject, "options", None)
        return f"{_reference(type(subject))}{options or ''}"
    if isinstance(subject, functools.partial):
        inner = baseline_name(subject.func)
        name = inner and f"{inner}{subject.args or ''}{subject.keywords}"
        return None if " at 0x" in str(name) else name
    # What torch.library.custom_op makes has the op's name.
    return getattr(subject, "_qualname", None) or _reference(subject)


def _reference(subject: Any) -> str | None:
    name, module = (getattr(subject, key, None) for key in ("__qualname__", "__module__"))
    if inspect.ismethod(subject) and inspect.isclass(subject.__self__):
        # The `apply` of an autograd.Function.
        return f"{_reference(subject.__self__)}.{subject.__name__}"
    if not name or name.endswith("<lambda>"):
        return None
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return f"{Path(file).stem if module == '__main__' and file else module}:{name}"


def other_names(subject: Any, listed: Collection[str]) -> set[str]:
    """Those of a baseline's backends that are this subject too: by its bare name, by its file, or
    by an entry of conformance.yaml. `run` writes the last two."""
    code = type(subject) if isinstance(subject, Adapter) else subject
    configured = load_config(None, Path.cwd()).backends
    references = {name: name for name in listed}
    for name in set(listed) & configured.keys():
        references[name] = configured[name].options.get("function") or configured[name].adapter
    found = {name for name, reference in references.items() if _refers_to(reference, code)}
    return found | (set(listed) & {function_name(code)})


def _refers_to(reference: str, code: Any) -> bool:
    source, _, name = reference.rpartition(":")
    if not source.endswith(".py"):
        return getattr(sys.modules.get(source), name, None) is code
    files = ((getattr(module, "__file__", None), module) for module in list(sys.modules.values()))
    modules = (
        m for file, m in files if isinstance(file, str) and Path(file) == Path(source).absolute()
    )
    return any(getattr(module, name, None) is code for module in modules)
