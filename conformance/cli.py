"""The command line. Each command imports what it needs when it is called."""

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from conformance import __version__
from conformance.errors import InputError, Unconfirmed
from conformance.interrupts import interruptible
from conformance.plugin import OPTIONS, is_case_file, seconds

Arguments = argparse.Namespace
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Exit status: 0 nothing unexpected, 1 findings or regressions, 2 bad input or set-up."""
    # A Windows console's code page lacks the arrows and crosses of our messages.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    try:
        # pytest has its own status for Ctrl-C, and a captured script may well catch it.
        with contextlib.nullcontext() if arguments.command in (_run, _capture) else interruptible():
            status = arguments.command(arguments)
    except (InputError, OSError, Unconfirmed, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = _INTERRUPTED
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="conv-conformance",
        description="Tells whether a convolution's gradients are right, in any framework.",
        epilog="exit status: 0 nothing unexpected, 1 findings, 2 bad input or set-up",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, function: Callable[[Arguments], int], text: str, *shared: str
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(command=function)
        for option in shared:
            sub.add_argument(f"--{option}", **OPTIONS[option])
        return sub

    def path(
        sub: argparse.ArgumentParser, name: str, kind: str, text: str = "", **more: Any
    ) -> None:
        text = text or f"default: {more.get('default')}"
        sub.add_argument(name, type=Path, metavar=kind, help=text, **more)

    backend = "a backend's name, file.py:Class or ./library.so"
    reported = f"{backend} (default: the one that the case reports)"
    named = "only the cases whose name contains this text; may be repeated"

    run = command("run", _run, "run cases on backends", *OPTIONS)
    run.add_argument(
        "paths", nargs="*", metavar="PATH", help="files or folders (default: the bundled cases)"
    )
    run.add_argument("-k", metavar="EXPR", help="select by name, tag or backend, as in pytest")
    run.add_argument("-v", action="store_true", help="report every failure, not one of each cause")
    run.add_argument("-n", metavar="N", help="run in N processes")
    run.add_argument("--junitxml", metavar="FILE", help="also write JUnit XML")

    command(
        "backends",
        _backends,
        "list the backends, their versions, and how to get the rest",
        "config",
    )

    repro = command(
        "repro",
        _repro,
        "shrink a failure and write a script and an issue",
        "config",
        "timeout",
        "processor",
    )
    path(repro, "file", "FILE", "default: the bundled cases", nargs="?")
    repro.add_argument(
        "--known-issue", metavar="ID", help="in place of a file: one of those in FINDINGS.md"
    )
    repro.add_argument("--backend", metavar="B", help=reported)
    path(repro, "--out", "DIR", default="repro")
    repro.add_argument("-k", action="append", default=[], metavar="TEXT", help=named)
    repro.add_argument(
        "--minutes", type=seconds, default=2, metavar="M", help="time for shrinking (default: 2)"
    )

    convert = command("import", _import, "turn a log, a pasted report or an ONNX model into cases")
    path(convert, "file", "FILE", "a file, or - for a log on standard input")
    convert.add_argument(
        "--input", type=_size, default=(), metavar="SIZE", help="for printed layers, such as 56x56"
    )

    capture = command("capture", _capture, "run a script and write its convolutions as cases")
    path(capture, "--out", "FILE", "default: captured.conv.yaml, or none with --check")
    capture.add_argument(
        "--check", action="store_true", help="then check each layer and call that it has run"
    )
    path(capture, "script", "SCRIPT", "a Python script")
    capture.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARG")

    bisect = command(
        "bisect",
        _bisect,
        "find the release that changed a verdict",
        "config",
        "timeout",
        "processor",
    )
    path(bisect, "file", "FILE", "a case file")
    bisect.add_argument("--backend", metavar="B", help=reported)
    bisect.add_argument("--package", required=True, metavar="P")
    bisect.add_argument(
        "--good", required=True, metavar="V", help="a release on which the cases pass"
    )
    bisect.add_argument(
        "--bad", metavar="V", help="one on which they do not (default: the reported one)"
    )
    bisect.add_argument("-k", action="append", default=[], metavar="TEXT", help=named)

    hunt = command("hunt", _hunt, "search for new faults", "config", "no-known-issues", "processor")
    hunt.add_argument("--backend", required=True, metavar="B", help=backend)
    hunt.add_argument(
        "--minutes", type=seconds, default=5, metavar="M", help="time in all (default: 5)"
    )
    hunt.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")
    path(hunt, "--out", "DIR", default="hunt")
    hunt.add_argument(
        "--timeout", type=seconds, default=20, metavar="S", help="for one call (default: 20)"
    )

    report = command("report", _report, "merge results and write the pages")
    path(report, "results", "RESULTS", "files or folders", nargs="+")
    path(report, "--out", "DIR", "where the pages go", required=True)
    path(
        report,
        "--baseline",
        "FILE",
        "earlier results, with which only regressions exit 1; or a file from --write-baseline",
    )
    path(report, "--history", "DIR", "compare with the nights there, and add this one")
    report.add_argument(
        "--strict", action="store_true", help="exit 1 for any difference from the baseline"
    )
    path(report, "--junitxml", "FILE", "also write JUnit XML")

    command("header", _header, "print conv_conformance.h, the interface for C libraries")
    cflags = command("cflags", _cflags, "print the flags that let a library's branches be seen")
    compiler = cflags.add_mutually_exclusive_group()
    compiler.add_argument(
        "--clang", action="store_true", help="with those that only clang takes, which show more"
    )
    compiler.add_argument("--rust", action="store_true", help="those of rustc")
    command("schema", _schema, "print the JSON Schema of case files")
    return parser


def _size(text: str) -> list[int]:
    if not re.fullmatch(r"[1-9]\d*([x×,] ?[1-9]\d*){0,2}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not 1 to 3 sizes, such as 56x56")
    return list(map(int, re.findall(r"\d+", text)))


def _run(arguments: Arguments) -> int:
    import pytest

    from conformance.config.configuration import load_config
    from conformance.report.baseline import earlier_baseline, read_baseline
    from conformance.report.outputs import require_junit
    from conformance.running.backend_choice import choose_backends

    config = load_config(
        arguments.config and Path(arguments.config), Path.cwd(), arguments.processor
    )
    choose_backends(config, arguments.backend or [])
    if arguments.junitxml:
        require_junit(Path(arguments.junitxml))
    if arguments.baseline:
        read_baseline(Path(arguments.baseline))
    if arguments.write_baseline:
        earlier_baseline(Path(arguments.write_baseline))
    for path in (Path(given.partition("::")[0]) for given in arguments.paths):
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder")
        if path.is_file() and not is_case_file(path.name):
            raise InputError(f"{path}: the name of a case file ends in .conv.yaml or .conv.yml")
    # None of the surrounding project's pytest set-up, plugins or tests take part.
    words = ["-c", os.devnull, f"--rootdir={Path.cwd()}", "--noconftest", "--no-header", "-rN"]
    # Or `-k` would also match the names of the folders above this one.
    words.append(f"--confcutdir={Path.cwd()}")
    words += ["--disable-plugin-autoload", "-p", "conformance.plugin", "-p", "xdist.plugin"]
    words += ["-p", "no:cacheprovider", "-o", "python_files=", "--import-mode=importlib"]
    for name in OPTIONS:
        value = getattr(arguments, name.replace("-", "_"))
        values = value if isinstance(value, list) else [value]
        words += [f"--conv-{name}" + ("" if v is True else f"={v}") for v in values if v]
    for flag, value in ("-k", arguments.k), ("-n", arguments.n), ("--junitxml", arguments.junitxml):
        if value:
            words.append(f"{flag}={value}")
    if arguments.v:
        words.append("-v")
    words += [os.path.abspath(path) for path in arguments.paths] or [
        "--pyargs",
        "conformance.cases",
    ]
    status = pytest.main(words)
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        raise InputError("no case was selected, so nothing was checked")
    return min(int(status), 2)


def _backends(arguments: Arguments) -> int:
    from conformance.config.configuration import load_config
    from conformance.running.availability import availability

    config = load_config(arguments.config and Path(arguments.config), Path.cwd())
    width = max(map(len, config.backends)) + 2
    for name, text in availability(config.backends.values()):
        print(f"{name:<{width}}{text}", flush=True)
    return 0


def _repro(arguments: Arguments) -> int:
    from conformance.triage.bench import Bench
    from conformance.triage.repro import report_known_issue, reproduce

    bench = Bench.create(arguments.config, arguments.timeout, arguments.processor)
    if arguments.known_issue and (arguments.file or arguments.k):
        raise InputError("--known-issue brings its own case, so it takes no file and no -k")
    if arguments.known_issue:
        return report_known_issue(bench, arguments.known_issue, arguments.backend, arguments.out)
    return reproduce(
        bench, arguments.file, arguments.k, arguments.backend, arguments.out, 60 * arguments.minutes
    )


def _import(arguments: Arguments) -> int:
    from conformance.importers import import_cases

    return import_cases(arguments.file, arguments.input)


def _capture(arguments: Arguments) -> int:
    from conformance.capture.scripts import capture_script

    out = arguments.out or (None if arguments.check else Path("captured.conv.yaml"))
    if out and not is_case_file(out.name):
        raise InputError(f"{out}: the name of a case file ends in .conv.yaml or .conv.yml")
    status, seen = capture_script(arguments.script, arguments.arguments, out, arguments.check)
    if not arguments.check:
        return status or (0 if seen.cases else 2)
    from conformance.testing.models.checking import check_captured

    try:
        check_captured(arguments.script.name, seen)
    except AssertionError as failure:
        print(failure)
        return 1
    except ValueError as error:
        raise InputError(str(error)) from None
    return status


def _bisect(arguments: Arguments) -> int:
    from conformance.triage.bench import Bench
    from conformance.triage.bisect import bisect

    bench = Bench.create(arguments.config, arguments.timeout, arguments.processor)
    cases, backend = bench.load(arguments.file, arguments.k, arguments.backend)
    return bisect(bench, cases, backend, arguments.package, arguments.good, arguments.bad)


def _hunt(arguments: Arguments) -> int:
    from conformance.triage.bench import Bench
    from conformance.triage.hunt import hunt

    bench = Bench.create(arguments.config, arguments.timeout, arguments.processor)
    backend, known = bench.config.backend(arguments.backend), not arguments.no_known_issues
    return hunt(bench, backend, 60 * arguments.minutes, arguments.seed, arguments.out, known)


def _report(arguments: Arguments) -> int:
    from conformance.report.publish import publish

    options = arguments.baseline, arguments.junitxml, arguments.strict, arguments.history
    return publish(arguments.results, arguments.out, *options)


def _header(_: Arguments) -> int:
    from conformance.config.backend import BUILT_IN

    print((BUILT_IN / "conv_conformance.h").read_text(encoding="utf-8"), end="")
    return 0


def _cflags(arguments: Arguments) -> int:
    from conformance.config.backend import BUILT_IN

    callbacks = BUILT_IN / "conv_tracing.h"
    # A tail call would hide from a callback where it was called.
    flags = ["-fsanitize-coverage=trace-pc,trace-cmp", "-fno-optimize-sibling-calls"]
    flags += ["-include", str(callbacks)]
    if arguments.clang:
        # This keeps a branch for each part of a condition. Of a fuzzer's probes we need no others.
        others = "inline-8bit-counters,pc-table,stack-depth,indirect-calls"
        flags += ["-fsanitize=fuzzer-no-link", f"-fno-sanitize-coverage={others}"]
    if arguments.rust:
        wanted = ("level=3", "trace-pc", "trace-compares")
        flags = [
            "-Cpasses=sancov-module",
            *(f"-Cllvm-args=-sanitizer-coverage-{n}" for n in wanted),
        ]
        # The C compiler that links the library compiles the callbacks too.
        flags += [f"-Clink-arg={word}" for word in ("-O2", "-fPIC", "-xc", callbacks, "-xnone")]
    print("-g", *flags)
    return 0


def _schema(_: Arguments) -> int:
    import json

    from conformance.spec.files.schema import case_file_schema

    print(json.dumps(case_file_schema(), indent=2))
    return 0
