"""The floating-point formats."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from conformance.model.adapter import Array


class Dtype(NamedTuple):
    name: str
    # Other names that users and logs write.
    spellings: tuple[str, ...]
    itemsize: int
    significand_bits: int
    # Normal numbers reach from 2**min_exponent to just under 2**max_exponent.
    min_exponent: int
    max_exponent: int
    # The NumPy dtype in which such arrays reach an adapter and come back.
    carrier: str
    # In conv_conformance.h, its constant and the type of an element; and oneDNN's constant.
    c_code: int = -1
    c_type: str = ""
    dnnl_code: int = 0


_ROWS = (
    Dtype("float64", ("fp64", "f64", "double"), 8, 53, -1022, 1024, "float64", 1, "double", 7),
    Dtype("float32", ("fp32", "f32", "single"), 4, 24, -126, 128, "float32", 0, "float", 3),
    Dtype("float16", ("fp16", "f16", "half"), 2, 11, -14, 16, "float16", 2, "uint16_t", 1),
    Dtype("bfloat16", ("bf16", "bfp16"), 2, 8, -126, 128, "float32", 3, "uint16_t", 2),
)
DTYPES = {row.name: row for row in _ROWS}
SPELLINGS = {spelling: row.name for row in _ROWS for spelling in row.spellings}
DEFAULT_DTYPE = "float32"
# What a kernel may round its operands to. No array has the type tf32.
PRECISIONS = {**DTYPES, "tf32": Dtype("tf32", (), 4, 11, -126, 128, "float32")}


def roundoff(name: str) -> float:
    return 2.0 ** -PRECISIONS[name].significand_bits


def largest(name: str) -> float:
    return 2 * (1 - roundoff(name)) * 2.0 ** (PRECISIONS[name].max_exponent - 1)


def smallest_normal(name: str) -> float:
    return 2.0 ** PRECISIONS[name].min_exponent


def carrier(name: str) -> str:
    return DTYPES[name].carrier


def is_carried(name: str) -> bool:
    """Whether NumPy lacks the dtype, so that its arrays travel in a wider one."""
    return carrier(name) != name


def rounded(array: Array, name: str) -> Array:
    """The nearest values that the dtype holds, as float64."""
    if is_carried(name):
        # Importing it gives NumPy the name, and takes longer than the rest of our start-up.
        import ml_dtypes  # noqa: F401
    with np.errstate(over="ignore"):
        return array.astype(name).astype(np.float64)


def poison(name: str) -> int:
    """The bits of a signalling NaN. Any arithmetic changes them, so `+=` on it leaves a trace."""
    row = DTYPES[name]
    return (1 << 8 * row.itemsize - 1) - 1 - (1 << row.significand_bits - 2)


def stored_type(name: str) -> str:
    """The NumPy dtype with the bytes of this one. bfloat16's are held as uint16."""
    return "uint16" if name in DTYPES and is_carried(name) else name


def encoded(array: Array, name: str) -> Array:
    """Values that the dtype holds exactly, as its `stored_type`."""
    if is_carried(name):
        bits: Array = np.asarray(array, np.float32).view(np.uint32) >> 16
        return bits.astype(np.uint16)
    return array.astype(name, copy=False)


def decoded(array: Array) -> Array:
    """From a `stored_type` to its carrier."""
    if array.dtype != np.uint16:
        return array
    bits: Array = array.astype(np.uint32) << 16
    return bits.view(np.float32)
