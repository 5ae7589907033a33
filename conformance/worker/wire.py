"""Messages between host and worker: a marked line of JSON, then each array's raw bytes."""

from __future__ import annotations

import json
import math
from typing import IO, Any, Callable, Sequence

import numpy as np

from conformance.model.adapter import Array
from conformance.model.conv import Conv

PROTOCOL = 1
NUMERIC_KINDS = "fiubc"
# Whatever stands before it is stray output.
_MARK = b"@conv "
_MAX_LINE = 1 << 20
_MAX_BYTES = 1 << 32


class Malformed(Exception):
    """The bytes on the channel are not a message."""


def send(stream: IO[bytes], header: dict[str, Any], arrays: Sequence[Array | None] = ()) -> None:
    described = [None if a is None else {"dtype": a.dtype.name, "shape": a.shape} for a in arrays]
    stream.write(_MARK + json.dumps({**header, "arrays": described}).encode() + b"\n")
    for array in arrays:
        if array is not None:
            dense = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
            stream.write(dense.reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(
    stream: IO[bytes], stray: Callable[[bytes], object] = len
) -> tuple[dict[str, Any], list[Array | None]]:
    """Read one message, and hand what precedes it to `stray`. EOFError: the other side has gone."""
    line = _marked_line(stream, stray)
    try:
        header = json.loads(line)
        described = header.pop("arrays", [])
        return header, [None if item is None else _array(stream, item) for item in described]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise Malformed(f"its line is not the JSON of a message ({error!r})") from None


def _marked_line(stream: IO[bytes], stray: Callable[[bytes], object]) -> bytes:
    while True:
        line = stream.readline(_MAX_LINE)
        if not line:
            raise EOFError
        before, mark, text = line.partition(_MARK)
        stray(before)
        if mark and text.endswith(b"\n"):
            return text
        if mark and len(line) == _MAX_LINE:
            raise Malformed(f"its line is over the limit of {_MAX_LINE >> 20} MiB")


def _array(stream: Any, described: dict[str, Any]) -> Array:
    dtype, shape = np.dtype(described["dtype"]).newbyteorder("<"), described["shape"]
    if dtype.kind not in NUMERIC_KINDS or not all(type(n) is int and n >= 0 for n in shape):
        raise Malformed(f"it announces a {dtype} array of shape {shape}")
    length = math.prod(shape) * dtype.itemsize
    if length > _MAX_BYTES:
        raise Malformed(f"its array of shape {shape} is over the limit of {_MAX_BYTES >> 30} GiB")
    buffer = np.empty(length, np.uint8)
    if length and stream.readinto(buffer.data) != length:
        raise EOFError
    return np.reshape(buffer.view(dtype), tuple(shape))


def decode_conv(fields: dict[str, Any]) -> Conv:
    values: dict[str, Any] = {name: _tuples(value) for name, value in fields.items()}
    return Conv(**values)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
