"""What an importer hands back for each convolution that it meets."""

from dataclasses import dataclass, field
from typing import Any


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
