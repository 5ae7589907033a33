"""A worker's entry point. Run as a script, so that any interpreter can load this package."""

from __future__ import annotations

import ctypes
import faulthandler
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import IO, Any


def _take_channel() -> tuple[IO[bytes], IO[bytes]]:
    """Move the host's pipes out of reach of anything that prints or reads."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    # What is printed must leave at once, to be shown with its case even after a crash.
    sys.stdout = sys.stderr
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.setbuf(ctypes.c_void_p.in_dll(libc, "stdout"), None)
    return requests, replies


def _import_file(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _start(request: dict[str, Any]) -> Any:
    from conformance import Adapter
    from conformance.worker.loading import load_object

    sys.path.extend(request["path"])
    source, _, name = request["adapter"].rpartition(":")
    adapter = load_object(request["adapter"])
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
        raise TypeError(f"{source} has no subclass of conformance.Adapter named {name}")
    return adapter(request["options"])


def main() -> None:
    """With an adapter's module as its argument, this process is a fork server for workers."""
    _import_file("conformance", Path(__file__).resolve().parents[1] / "__init__.py")
    if sys.argv[1:]:
        from conformance.worker.forking import fork_workers

        fork_workers(sys.argv.pop())
    requests, replies = _take_channel()
    faulthandler.enable(all_threads=False)
    from conformance import Unsupported
    from conformance.worker import allocations, errors, service, wire

    allocations.keep_freed_memory()
    try:
        start = wire.receive(requests)[0]
        adapter = _start(start)
        facts = {"protocol": wire.PROTOCOL, **service.introduce(adapter, start["packages"])}
        wire.send(replies, {"status": "ok", "facts": facts})
    except Exception as error:
        text = str(error) if isinstance(error, Unsupported) else errors.explain(error)
        wire.send(replies, {"status": "broken", "text": text or "no reason given"})
        return
    while True:
        try:
            message, arrays = wire.receive(requests)
        except EOFError:
            return
        request, conv = message.pop("request"), wire.decode_conv(message.pop("conv"))
        fields = dict(vars(service.answer(adapter, request, conv, arrays, **message)))
        copies = [array for one in fields.pop("copies") for array in one]
        wire.send(replies, fields, [*fields.pop("arrays"), *copies])


if __name__ == "__main__":
    main()
