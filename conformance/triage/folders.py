"""The folder of a bug report: where it may go, without loss of anything else."""

from pathlib import Path

from conformance.errors import InputError
from conformance.report.outputs import require_writable

MARK = "# Written by conv-conformance repro"
FILES = ("case.conv.yaml", "repro.py", "repro.c", "issue.md", "data.npz", "operands.npz")


def require_free(out: Path, source: Path | None = None) -> None:
    """An earlier report may be replaced, unless the case is being read from it."""
    require_writable(out)
    present = [out / name for name in FILES if (out / name).exists()]
    for path in present:
        if source and source.exists() and path.samefile(source):
            raise InputError(f"{path} is the input, and would be replaced; choose another --out")
    if present and not _is_report(out, present):
        raise InputError(f"{present[0]} is not from an earlier report; choose another --out")


def is_free(out: Path) -> bool:
    try:
        require_free(out)
    except InputError:
        return False
    return True


def _is_report(out: Path, present: list[Path]) -> bool:
    """The issue names the oracle. A report that was cut short has only its marked case file."""
    issue, case = out / "issue.md", out / "case.conv.yaml"
    if issue in present:
        return b"oracle of conv-conformance" in issue.read_bytes()
    return case in present and case.read_bytes().startswith(MARK.encode())
