"""The floating-point formats."""

from typing import Any

import ml_dtypes
import numpy as np

from conformance.oracle.definition import Array

NUMPY_TYPES: dict[str, type] = {
    "float64": np.float64,
    "float32": np.float32,
    "float16": np.float16,
    "bfloat16": ml_dtypes.bfloat16,
}
SIGNIFICAND_BITS = {"float64": 53, "float32": 24, "tf32": 11, "float16": 11, "bfloat16": 8}
_finfo: Any = ml_dtypes.finfo


def roundoff(name: str) -> float:
    return 2.0 ** -SIGNIFICAND_BITS[name]


def largest(name: str) -> float:
    return float(_finfo(NUMPY_TYPES[name]).max)


def smallest_normal(name: str) -> float:
    return float(_finfo(NUMPY_TYPES[name]).tiny)


def carrier(name: str) -> str:
    """The NumPy dtype in which arrays of this dtype reach an adapter and come back."""
    return "float32" if name == "bfloat16" else name


def rounded(array: Array, name: str) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(NUMPY_TYPES[name]).astype(np.float64)
