"""Values that a case spells out, in its file or in an .npz beside it."""

import math
import reprlib
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.model.roles import OPERANDS
from conformance.oracle.definition import Array
from conformance.spec.problems import Problem

Shapes = dict[str, tuple[int, ...]]
_HEADER_BYTES = 10_000
# Data from an .npz is written out in a result up to this many values, and named beyond.
_INLINE = 20_000


def flat_values(given: Any, shape: tuple[int, ...], key: str, part: str = "") -> Array:
    """A number, a flat list or a list nested like `shape`, as a flat array."""
    label = f"{key}: {part}" if part else key
    try:
        array = np.array(given)
    except ValueError:
        raise Problem(f"{label} has rows of different lengths", key) from None
    if array.dtype.kind not in "fiu":
        raise Problem(f"{label}={reprlib.repr(given)} must hold finite numbers only", key)
    if not array.ndim:
        array = np.full(shape, array)
    _check_shape(array.shape, shape, key, label)
    return _finite(array, key, label)


def read_npz(name: str, folder: Path, shapes: Shapes) -> dict[str, Array]:
    """Each array's header is held against the case before any of its data is read."""
    arrays, label = {}, f"data={name}"
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise Problem(f"{label} lies outside the case file's folder", "data")
        if not path.is_file():
            raise Problem(f"{label}: there is no such file beside the case file", "data")
        with zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                role = member.removesuffix(".npy")
                if role not in OPERANDS:
                    text = f"{label} holds {role[:50]!r}; its keys may be input, kernel and bias"
                    raise Problem(text, "data")
                with archive.open(member) as file:
                    shape, dtype = _header(file)
                    if dtype.kind not in "fiu":
                        what = "pickled objects" if dtype.hasobject else dtype
                        raise Problem(f"{label}: {role} holds {what}, not numbers", "data")
                    _check_shape(shape, shapes[role], "data", f"{label}: {role}")
                    if archive.getinfo(member).file_size < math.prod(shape) * dtype.itemsize:
                        raise ValueError(f"{role} holds fewer values than its header says")
                    file.seek(0)
                    array = npy.read_array(file, allow_pickle=False)
                arrays[role] = _finite(array, "data", f"{label}: {role}")
    except (
        OSError,
        EOFError,
        ValueError,
        RuntimeError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise Problem(f"{label} is not a readable .npz file: {error}", "data") from None
    if not arrays:
        raise Problem(f"{label} holds no arrays", "data")
    return arrays


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """NumPy would read a header of any claimed length before it refused it."""
    old = npy.read_magic(file) == (1, 0)
    start = file.tell()
    length = int.from_bytes(file.read(2 if old else 4), "little")
    if length > _HEADER_BYTES:
        raise ValueError(f"an array's header claims {length:,} bytes, where 128 are usual")
    file.seek(start)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype


def _check_shape(given: tuple[int, ...], shape: tuple[int, ...], key: str, label: str) -> None:
    def squeezed(sizes: tuple[int, ...]) -> list[int]:
        return [size for size in sizes if size != 1]

    if given != (math.prod(shape),) and squeezed(given) != squeezed(shape):
        raise Problem(
            f"{label} has the shape {list(given)}; in the case's layout it needs {list(shape)}, "
            f"or {math.prod(shape)} values in a flat list",
            key,
        )


def _finite(array: Array, key: str, label: str) -> Array:
    flat = array.astype(np.float64).ravel()
    if not np.isfinite(flat).all():
        raise Problem(f"{label} holds NaN or an infinity, which has no derivative", key)
    return flat


def with_literals(
    keys: Mapping[str, Any], literals: Mapping[str, Array], npz: str | None
) -> dict[str, Any]:
    keys = dict(keys)
    given = [role for role in OPERANDS if role in literals]
    if npz and sum(literals[role].size for role in given) > _INLINE:
        keys["data"] = npz
    elif given:
        keys["data"] = {role: plain_numbers(literals[role]) for role in given}
    if "cotangent" in literals:
        keys["cotangent"] = plain_numbers(literals["cotangent"])
    if reported := [check for check in DEFAULT_CHECKS if check in literals]:
        keys["expect"] = {check: plain_numbers(literals[check]) for check in reported}
    return keys


def plain_numbers(array: Array) -> list[float]:
    return [int(v) if v.is_integer() and abs(v) < 2**53 else v for v in array.ravel().tolist()]
