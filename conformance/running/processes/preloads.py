"""Libraries that must enter a worker before NumPy does."""

import contextlib
import importlib
from pathlib import Path

from conformance.config.backend import Backend
from conformance.model.adapter import Unsupported
from conformance.running.processes.sanitizers import sanitizer_env


def preload_env(backend: Backend) -> dict[str, str]:
    if backend.processor:
        return {}
    if backend.library:
        return sanitizer_env(backend.library)
    if backend.adapter.endswith(".onednn:OneDnnAdapter"):
        # conda's oneDNN needs the C++ runtime beside it, and NumPy would load the system's.
        with contextlib.suppress(Unsupported):
            dnnl = importlib.import_module("conformance.backends.c.dnnl")
            library = backend.options.get("library") or dnnl.find_library()
            if (runtime := Path(library).parent / "libstdc++.so.6").is_file():
                return {"LD_PRELOAD": str(runtime)}
    return {}
