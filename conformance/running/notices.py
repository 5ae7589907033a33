"""Tells the user why a run is waiting, also while pytest captures the output."""

import sys
from collections.abc import Callable


def _plainly(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


_show: Callable[[str], None] = _plainly


def show_through(function: Callable[[str], None]) -> None:
    global _show
    _show = function


def notice(text: str) -> None:
    _show(text)
