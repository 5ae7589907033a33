"""Case ids. Stored results and baselines rely on them, so no released id may change."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from conformance.checks.registry import DEFAULT_CHECKS, applicable
from conformance.model.dtypes import DEFAULT_DTYPE
from conformance.model.roles import OPERANDS
from conformance.oracle.definition import Array


def case_id(keys: Mapping[str, Any], literals: Mapping[str, Array]) -> str:
    """Keys at their default are left out, so that a key added in a later release changes no id."""
    digest = hashlib.sha256(json.dumps(brief(keys), sort_keys=True).encode())
    for name in sorted(literals):
        digest.update(name.encode() + (literals[name] + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def brief(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Resolved keys without those that stand at their default."""
    rank = len(keys["input"])
    defaults = {
        "op": "conv",
        "batch": 1,
        "in_channels": 1,
        "out_channels": 1,
        "groups": 1,
        "stride": [1] * rank,
        "dilation": [1] * rank,
        "padding": "valid",
        "output_padding": [0] * rank,
        "padding_mode": "zeros",
        "bias": False,
        "layout": "native",
        "kernel_layout": "native",
        "memory": {},
        "dtype": DEFAULT_DTYPE,
        "wrt": list(OPERANDS if keys.get("bias") else OPERANDS[:2]),
        "data": ["integers", "real"],
        "cotangent": "random",
        "seed": 0,
        "repeat": 1,
        "checks": list(applicable(DEFAULT_CHECKS, keys.get("wrt", OPERANDS))),
    }
    views = {role: view for role, view in keys.get("memory", {}).items() if view != "contiguous"}
    return {key: v for key, v in {**keys, "memory": views}.items() if v != defaults.get(key)}
