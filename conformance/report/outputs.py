"""Files that we write. Each is checked before the work starts, and none replaces another's."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from conformance.errors import InputError

_START_BYTES = 4096


def require_replaceable(path: Path, what: str, is_ours: Callable[[bytes], bool]) -> None:
    """`is_ours` gets the start of a file that is already there."""
    require_writable(path.parent)
    if path.is_dir():
        raise InputError(f"{path} is a folder, so {what} cannot go there")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        if start.strip() and not is_ours(start):
            raise InputError(f"{path} is not {what} of ours, so it is kept; write somewhere else")


def require_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write to {folder}: {nearest} is a file")
    if not os.access(nearest, os.W_OK) and folder != Path(os.devnull).parent:
        raise InputError(f"cannot write to {folder}: permission denied")


def require_junit(path: Path) -> None:
    require_replaceable(path, "a JUnit file", lambda start: b"<testsuite" in start)


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """The old file may be one of the inputs, which a failed write must not destroy."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
