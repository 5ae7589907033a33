"""What an importer hands back for each convolution that it meets."""

import re
from dataclasses import dataclass, field
from typing import Any, Protocol


@dataclass(frozen=True)
class Found:
    """Either the keys of a case, or the reason why there can be none."""

    where: str
    keys: dict[str, Any] = field(default_factory=dict)
    problem: str = ""
    # What the case leaves out of the original, such as a fused activation.
    note: str = ""
    from_onednn: bool = False


class Unrepresentable(Exception):
    pass


class Reader(Protocol):
    """One format of text. A reader that is an object may remember earlier lines."""

    @property
    def LINE(self) -> re.Pattern[str]: ...

    def read(self, match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
        """The keys of each convolution, with a note on what they leave out."""
