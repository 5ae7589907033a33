"""What is wrong with some input, and on which line."""

from typing import Any


class Located(dict[str, Any]):
    """A mapping that knows the line on which it and each of its keys stand."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def put(self, key: str, value: Any, line: int) -> None:
        self[key], self.lines[key] = value, line


class Problem(Exception):
    """Something is wrong at a key or a line. Whoever knows the file adds its name."""

    def __init__(self, text: str, key: str | None = None, line: int | None = None) -> None:
        super().__init__(text)
        self.key, self.line = key, line


def line_of(mapping: object, key: str | None = None) -> int | None:
    return mapping.lines.get(key or "", mapping.line) if isinstance(mapping, Located) else None


class Contradiction(Problem):
    """The keys do not fit together. In a matrix, such a combination is dropped."""
