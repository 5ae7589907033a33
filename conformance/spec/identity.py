"""Case ids. Stored results and baselines rely on them, so no released id may change."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from conformance.oracle.definition import Array
from conformance.spec.keys import KEYS, Keys

_DEFAULTS = {name: field.default for name, field in Keys.model_fields.items()}


def case_id(keys: Mapping[str, Any], literals: Mapping[str, Array]) -> str:
    """Keys at their default are left out, so that a key added in a later release changes no id."""
    digest = hashlib.sha256(json.dumps(brief(keys), sort_keys=True).encode())
    for name in sorted(literals):
        digest.update(name.encode() + (literals[name] + 0.0).astype("<f8").tobytes())
    return digest.hexdigest()[:16]


def brief(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Resolved keys without those that stand at their default."""
    views = {role: view for role, view in keys.get("memory", {}).items() if view != "contiguous"}
    return {k: v for k, v in {**keys, "memory": views}.items() if v != _plain(k, keys)}


def _plain(name: str, keys: Mapping[str, Any]) -> Any:
    plain = KEYS[name].plain if name in KEYS else None
    return plain(keys) if plain else _DEFAULTS.get(name)
