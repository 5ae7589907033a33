"""The floating-point formats."""

import numpy as np

from conformance.oracle.definition import Array

SIGNIFICAND_BITS = {"float64": 53, "float32": 24, "tf32": 11, "float16": 11, "bfloat16": 8}


def roundoff(name: str) -> float:
    return 2.0 ** -SIGNIFICAND_BITS[name]


def largest(name: str) -> float:
    return float(2 * (1 - roundoff(name)) * 2.0 ** (np.finfo(carrier(name)).maxexp - 1))


def smallest_normal(name: str) -> float:
    return float(np.finfo(carrier(name)).smallest_normal)


def carrier(name: str) -> str:
    """The NumPy dtype in which arrays of this dtype reach an adapter and come back."""
    return "float32" if name == "bfloat16" else name


def rounded(array: Array, name: str) -> Array:
    if name == "bfloat16":
        # Importing it gives NumPy the name, and takes longer than the rest of our start-up.
        import ml_dtypes  # noqa: F401
    with np.errstate(over="ignore"):
        return array.astype(name).astype(np.float64)
