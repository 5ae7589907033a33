"""Who has made the call that a hook sees."""

import inspect
from collections.abc import Iterator
from types import FrameType


def frames() -> Iterator[FrameType]:
    """From the innermost outwards."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame


def package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def calling_function(*libraries: str) -> str:
    """The name of the innermost function that is neither ours nor one of these libraries'."""
    outside = (
        f
        for f in frames()
        if package(f) not in ("conformance", "contextlib", "threading", *libraries)
    )
    name = next((frame.f_code.co_name for frame in outside), "")
    return name if name.isidentifier() else "conv"


def frames_of(library: str) -> dict[str, FrameType]:
    """The library's functions that are running, by name, from the innermost outwards."""
    return {frame.f_code.co_name: frame for frame in frames() if package(frame) == library}
