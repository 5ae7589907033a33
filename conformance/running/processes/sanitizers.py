"""Lets a library that was built with AddressSanitizer load, and finds its report in a log."""

import os
import re
import shutil
import subprocess

_RUNTIME = re.compile(r"(?m)^\s*(libasan\S*|libclang_rt\.asan\S*) => (/.*(?= \(0x))?")
_REPORT = re.compile(r"(?m)^(==\d+==ERROR: \w+Sanitizer|.*: runtime error: )")
# The frames of the interpreter that called the library.
_CALLERS = re.compile(r"\s*#\d+ .*(ffi|ctypes|[pP]ython|_?Py|libc\b|_start)")
_LINES = 12


def sanitizer_env(library: str) -> dict[str, str]:
    """The runtime must be the first library of its process."""
    if not shutil.which("ldd"):
        return {}
    found = _RUNTIME.search(_output("ldd", library))
    if not found:
        return {}
    runtime = found[2]
    if not runtime and shutil.which("clang"):
        runtime = _output("clang", f"-print-file-name={found[1]}").strip()
    # The interpreter itself leaves memory behind.
    options = f"detect_leaks=0:{os.environ.get('ASAN_OPTIONS', '')}"
    return {"LD_PRELOAD": runtime or found[1], "ASAN_OPTIONS": options}


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def sanitizer_report(log: str) -> list[str]:
    """Its first lines and its summary."""
    found = _REPORT.search(log)
    if not found:
        return []
    report = log[found.start() :].partition("Shadow bytes")[0].splitlines()
    lines = [line for line in report if line.strip() and not _CALLERS.match(line)]
    return lines[:_LINES] + [line for line in lines[_LINES:] if line.startswith("SUMMARY")]
