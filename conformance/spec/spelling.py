"""The frameworks' own spellings of keys and values, brought to ours."""

import re
from typing import Any

from conformance.spec.keys import KEYS
from conformance.spec.problems import Located, Problem, line_of

_KEYS = {other: name for name, key in KEYS.items() for other in key.also}
_WORDS = {name: key.synonyms for name, key in KEYS.items() if key.synonyms is not None}
_WORDS["expand"] = {}
_LIBRARY = re.compile(r"^(torch|tf|np|numpy|jnp)\.")
_LETTERS = re.compile(r"[ncoimdhw]{3,5}")


def key(written: str) -> str:
    plain = written.strip().lower().replace("-", "_").replace(" ", "_")
    return _KEYS.get(plain, plain)


def value(name: str, written: Any) -> Any:
    if name not in _WORDS:
        return written
    if isinstance(written, list):
        return [value(name, item) if isinstance(item, str) else item for item in written]
    if isinstance(written, dict):
        return {key(inner): value(name, item) for inner, item in written.items()}
    if not isinstance(written, str) or written.endswith(".npz"):
        return written
    word = _LIBRARY.sub("", written.strip().lower()).replace("-", "_").replace(" ", "_")
    if name.endswith("layout") and _LETTERS.fullmatch(word):
        return word.upper()
    return _WORDS[name].get(word, word)


def keys(written: dict[str, Any]) -> Located:
    """The mapping in our spelling. A key with no value counts as left out."""
    mapping, spelled = Located(line_of(written) or 1), dict[str, str]()
    for name, item in written.items():
        ours, line = key(name), line_of(written, name) or 1
        if ours in ("output_shape", "output_size", "output"):
            raise Problem(
                f"{name} is no key, as the output's size follows from the others. For a transposed "
                "convolution, set it with padding and output_padding. To have it checked, write "
                "expect: {shape: [the whole shape]}",
                line=line,
            )
        if ours in spelled:
            raise Problem(f"{spelled[ours]} and {name} are the same key; give one", line=line)
        spelled[ours] = name
        if item is not None:
            mapping.put(ours, value(ours, item), line)
    return mapping
