"""Writes a command so that it can be pasted into this system's shell."""

import re
import shlex
import sys
from collections.abc import Iterable


def command_line(words: Iterable[str]) -> str:
    if sys.platform != "win32":
        return shlex.join(words)
    # cmd knows no single quotes, and PowerShell takes commas and brackets for its own.
    plain = re.compile(r"[\w.:/\\=-]+")
    return " ".join(w if plain.fullmatch(w) else '"' + w.replace('"', '""') + '"' for w in words)
