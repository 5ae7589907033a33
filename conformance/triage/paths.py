"""Takes this machine's folders out of a text that is meant to be published."""

import os
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_START = r"(?<![\w.:/\\*)\]…])"
_FOLDERS = re.compile(
    _START + r"((?:/[\w.@+~-]+)+|[A-Za-z]:(?:\\+[\w.@+~ -]+)+?(?=\\+[\w.-]+\.\w))"
)


def without_absolute_paths(text: str, folders: Iterable[Path] = ()) -> str:
    """A path under the working folder becomes relative, and any other keeps its last part.
    `folders` are known ones, whose names may hold spaces."""
    text = _replaced(text, Path(sysconfig.get_path("purelib")), "")
    text = _replaced(text, Path.cwd(), ".")
    for folder in sorted({*folders, Path.home()}, key=lambda folder: -len(folder.parts)):
        text = _replaced(text, folder.absolute(), "…")
    return _FOLDERS.sub(_last_part, text)


def _replaced(text: str, folder: Path, short: str) -> str:
    if folder == folder.parent:
        return text
    spellings = {str(folder), repr(str(folder))[1:-1], str(folder.resolve())}
    whole = _START + f"({'|'.join(map(re.escape, spellings))})"
    return re.sub(whole + (r"(?![\w.-])" if short else r"[/\\]+"), short, text)


def _last_part(found: re.Match[str]) -> str:
    """What only looks like a path, such as a division, starts with no folder of this machine."""
    if found[0][1] == ":":
        return "…"
    first = found[0].split("/")[1]
    return f"…/{os.path.basename(found[0])}" if os.path.isdir(f"/{first}") else found[0]
