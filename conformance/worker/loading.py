"""Imports what `file.py:name` or `package.module:name` refers to."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any


def load_object(reference: str) -> Any:
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        sys.path.append(os.path.dirname(source))
        spec = importlib.util.spec_from_file_location("conformance_user_adapter", source)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(source)
    return getattr(module, name, None)


def function_name(function: Any) -> str:
    name = getattr(function, "__name__", "layer" if hasattr(function, "parameters") else "")
    return name if name.isidentifier() else "subject"
