"""Messages between host and worker: a length, a JSON header, then each array's raw bytes."""

from __future__ import annotations

import json
import math
import struct
from typing import IO, TYPE_CHECKING, Any, Sequence

import numpy as np

from conformance.adapter import Conv

if TYPE_CHECKING:
    from conformance.adapter import Array

# Sent once the worker owns the channel. What an interpreter prints before that is skipped.
GREETING = b"conv-conformance worker\n"
NUMERIC_KINDS = "fiubc"
_MAGIC = b"conv"
_PREFIX = struct.Struct("<4sI")
_MAX_HEADER = 1 << 20
_MAX_ARRAY = 1 << 32


class Malformed(Exception):
    """The bytes on the channel are not a message."""


def send(stream: IO[bytes], header: dict[str, Any], arrays: Sequence[Array | None] = ()) -> None:
    described = [None if a is None else [a.dtype.str, a.shape] for a in arrays]
    text = json.dumps({**header, "arrays": described}).encode()
    stream.write(_PREFIX.pack(_MAGIC, len(text)) + text)
    for array in arrays:
        if array is not None:
            stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: IO[bytes]) -> tuple[dict[str, Any], list[Array | None]]:
    """Read one message. Raises EOFError if the other side has gone."""
    magic, length = _PREFIX.unpack(_read(stream, _PREFIX.size).tobytes())
    if magic != _MAGIC or length > _MAX_HEADER:
        raise Malformed("it does not start as a message does")
    try:
        header = json.loads(_read(stream, length).tobytes())
        return header, [item and _read_array(stream, *item) for item in header.pop("arrays")]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Malformed(f"its header is invalid ({error})") from None


def _read_array(stream: IO[bytes], dtype_name: str, shape: list[int]) -> Array:
    dtype = np.dtype(dtype_name)
    if not all(type(size) is int and size >= 0 for size in shape):
        raise Malformed(f"it announces the shape {shape}")
    length = math.prod(shape) * dtype.itemsize
    if dtype.kind not in NUMERIC_KINDS or length > _MAX_ARRAY:
        raise Malformed(f"it announces a {dtype} array of shape {shape}")
    return _read(stream, length).view(dtype).reshape(shape)


def _read(stream: Any, length: int) -> Array:
    buffer = np.empty(length, np.uint8)
    if length and stream.readinto(buffer.data) != length:
        raise EOFError
    return buffer


def decode_conv(fields: dict[str, Any]) -> Conv:
    values: dict[str, Any] = {name: _tuples(value) for name, value in fields.items()}
    return Conv(**values)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
