"""The ratios that must not get worse. Each is our time over another's, so less is better."""

import json
import os
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded.json")
# Each section's scripts add their lines to the file that this variable names.
VARIABLE = "CONV_CONFORMANCE_RATIOS"
_SLACK = 1.2


def report(name: str, ratio: float) -> None:
    print(f"  ratio, {name}: {ratio:.3g}")
    if VARIABLE in os.environ:
        with open(os.environ[VARIABLE], "a", encoding="utf-8") as file:
            print(json.dumps([name, float(f"{ratio:.3g}")]), file=file)


def measured(file: Path) -> dict[str, float]:
    return dict(map(json.loads, file.read_text(encoding="utf-8").splitlines()))


def complaints(found: dict[str, float], recorded: dict[str, float]) -> list[str]:
    """A line for each ratio that is over a fifth worse than its record, or that has none."""
    return [
        f"{name}: {ratio}, where {recorded.get(name, 'no figure')} is recorded"
        for name, ratio in found.items()
        if ratio > _SLACK * recorded.get(name, 0)
    ]
