"""The `capture` command: runs a script as Python would, and writes its convolutions as cases."""

import os
import runpy
import sys
import traceback
from pathlib import Path

from conformance.capture.capturing import Captured, capturing
from conformance.errors import InputError
from conformance.report.overview import counted


def capture_script(
    script: Path, arguments: list[str], out: Path | None, layers: bool = False
) -> tuple[int, Captured]:
    """The exit status is the script's own."""
    if not script.is_file():
        raise InputError(f"{script}: there is no such script")
    with capturing(out, layers) as seen:
        status = _run(script, arguments)
    if seen.cases and out:
        print(f"wrote {counted(len(seen.cases), 'distinct convolution')} to {out}", file=sys.stderr)
    return status, seen


def _run(script: Path, arguments: list[str]) -> int:
    sys.argv[:] = [str(script), *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != str(script):
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        return 1
    return 0
