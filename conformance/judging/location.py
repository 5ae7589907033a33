"""Says in which part of an array its wrong elements lie."""

import numpy as np

from conformance.model.conv import Conv
from conformance.model.layouts import Layouts
from conformance.oracle.definition import Array

_AXES = {
    "S": "member",
    "N": "sample",
    "C": "channel",
    "O": "output channel",
    "I": "input channel",
}


def axis_word(letter: str) -> str:
    return _AXES.get(letter, f"{letter} index")


def locate(conv: Conv, role: str, wrong: Array) -> list[str]:
    """Each confinement that holds for all of them, such as "sample 1 of 2"."""
    letters = Layouts.canonical_for(conv).letters(role)
    grouped = "C" if "C" in letters else letters.lstrip("S")[0]
    places = ["the border"] if _only_on_the_border(wrong, letters) else []
    for axis, (letter, size) in enumerate(zip(letters, wrong.shape, strict=True)):
        hit = np.flatnonzero(wrong.any(axis=tuple(a for a in range(wrong.ndim) if a != axis)))
        groups = set((hit * conv.groups // size).tolist())
        if len(hit) == 1 < size:
            places.append(f"{axis_word(letter)} {hit[0]} of {size}")
        elif letter == grouped and conv.groups > 1 and len(groups) == 1:
            places.append(f"group {groups.pop()} of {conv.groups}")
        elif hit[-1] - hit[0] + 1 < size:
            places.append(f"{axis_word(letter)} {hit[0]} to {hit[-1]} of {size}")
    return places


def _only_on_the_border(wrong: Array, letters: str) -> bool:
    trimmed = [a in "DHW" and size > 2 for a, size in zip(letters, wrong.shape, strict=True)]
    inner = tuple(slice(1, -1) if trim else slice(None) for trim in trimmed)
    return any(trimmed) and not wrong[inner].any()
