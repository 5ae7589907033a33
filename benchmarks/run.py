"""Prints the speed ratios, each with both sides measured now. Name sections to run only those.

It exits 1 if a ratio is a fifth worse than its figure in recorded.json. `--record` writes those.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
import ratios

from conformance.config.configuration import DEFAULT_BACKENDS
from conformance.running.machine import this_machine

HERE = Path(__file__).parent


def measure(command: list[object], cache: Path | None = None) -> tuple[float, list[list[float]]]:
    """Seconds, and the megabytes of the host and of its largest worker, sampled as it runs."""
    env = os.environ | ({"CONV_CONFORMANCE_CACHE": str(cache)} if cache else {})
    start, samples = time.perf_counter(), []
    process = psutil.Popen([sys.executable, *map(str, command)], env=env, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            # A forked worker's parent is its template, which never grows.
            leaves = [child for child in process.children(recursive=True) if not child.children()]
            workers = [child.memory_info().rss for child in leaves]
            samples.append([process.memory_info().rss / 2**20, max(workers, default=0) / 2**20])
        except psutil.Error:
            pass
        time.sleep(0.1)
    if process.returncode:
        print(f"  (exit status {process.returncode} from {' '.join(map(str, command))})")
    return time.perf_counter() - start, samples


def suite(folder: Path, *arguments: object) -> list[object]:
    return ["-m", "conformance", "run", "--report", folder / "report", *arguments]


def script(name: str, *arguments: object) -> None:
    subprocess.run([sys.executable, HERE / name, *map(str, arguments)], check=True)


def checkers(_: Path) -> None:
    script("checkers.py")


def oracle(_: Path) -> None:
    script("oracle.py")


def large(_: Path) -> None:
    script("large.py")


def narrow(folder: Path) -> None:
    script("narrow.py", "scopes", folder)


def failing(folder: Path) -> None:
    script("narrow.py", "failing", folder)


def steering(folder: Path) -> None:
    script("steering.py", folder)


def page(folder: Path) -> None:
    measure(suite(folder, "--backend", "torch"))
    script("page.py", folder / "report/results.jsonl", folder)


def timed_run(folder: Path, cache: str, *arguments: object) -> float:
    """The seconds of `pytest cases`."""
    command = ["-m", "pytest", HERE.parent / "cases", *arguments]
    return measure(command, folder / cache)[0]


def default_run(folder: Path) -> None:
    """Each backend with empty caches, against a script that makes the same calls alone."""
    whole, bare = {}, {}
    for name in DEFAULT_BACKENDS:
        report = f"--conv-report={HERE.parent / 'reports/latest/benchmark' / name}"
        whole[name] = timed_run(folder, f"{name} cache", f"--conv-backend={name}", report)
        measure([HERE / "bare.py", "record", name, folder / name], folder / f"{name} cache")
        bare[name] = measure([HERE / "bare.py", "replay", name, folder / name])[0]
        shutil.rmtree(folder / name)
        print(f"{name}: {whole[name]:.0f} s, bare {bare[name]:.0f} s")
        ratios.report(f"{name} against its bare calls", whole[name] / bare[name])
    ratios.report(
        "the default run against its bare calls", sum(whole.values()) / sum(bare.values())
    )
    as_make_check = "--conv-quick", "-n2", "--dist=worksteal", f"--conv-report={folder}"
    quick = timed_run(folder, "quick cache", *as_make_check)
    print(f"make check: {quick:.0f} s")
    ratios.report("make check against the default run", quick / sum(whole.values()))


def emulation(folder: Path) -> None:
    """A first short run builds the environment."""
    backend = {"extends": "torch", "requires": ["torch==2.10.0"], "processor": "arm-sve256"}
    (folder / "arm.yaml").write_text(json.dumps({"backends": {"arm": backend}}))
    emulated = suite(folder, "--config", folder / "arm.yaml", "--backend", "arm")
    measure([*emulated, "-k", "ordinary"])
    slow, native = measure(emulated)[0], measure(suite(folder, "--backend", "torch"))[0]
    print(f"torch on arm-sve256: {slow:.0f} s, natively {native:.0f} s: {slow / native:.1f}x")


def seeds(folder: Path, count: int) -> Path:
    sizes = {
        "seed": list(range(count // 100)),
        "input": [[8 + n % 10, 8 + n // 10] for n in range(100)],
    }
    case = {"name": "many", "batch": 2, "in_channels": 3, "kernel": 3, "matrix": sizes}
    path = folder / f"{count}.conv.yaml"
    path.write_text(json.dumps({"cases": [case]}))
    return path


def collection(folder: Path) -> None:
    for count in 100, 10_000, 100_000:
        command = [
            "-m",
            "pytest",
            "--collect-only",
            "-qq",
            "--conv-backend=torch",
            seeds(folder, count),
        ]
        seconds, samples = measure(command)
        print(f"collecting {count:,} cases: {seconds:.1f} s, {max(s[0] for s in samples):.0f} MB")


def memory(folder: Path) -> None:
    """The host grows by the values of PYTEST_CURRENT_TEST, which pytest sets three times an item
    and the C library never frees."""
    seconds, samples = measure(suite(folder, seeds(folder, 10_000), "--backend", "torch"))
    print(f"10,000 cases on torch: {seconds:.0f} s")
    tenth = len(samples) // 10
    for label, part in (
        ("early", samples[2 * tenth : 3 * tenth]),
        ("late", samples[8 * tenth : 9 * tenth]),
    ):
        host, worker = (statistics.median(column) for column in zip(*part, strict=True))
        print(f"  {label}: host {host:.0f} MB, worker {worker:.0f} MB")


SECTIONS: dict[str, Callable[[Path], None]] = {
    section.__name__: section
    for section in (
        checkers,
        oracle,
        large,
        narrow,
        failing,
        steering,
        collection,
        memory,
        page,
        default_run,
        emulation,
    )
}


def main(arguments: list[str]) -> int:
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{this_machine().processor}, {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "ratios")
        file.touch()
        os.environ[ratios.VARIABLE] = str(file)
        for name in [word for word in arguments if word != "--record"] or SECTIONS:
            with tempfile.TemporaryDirectory() as folder:
                SECTIONS[name](Path(folder))
        found = ratios.measured(file)
    recorded = json.loads(ratios.RECORDED.read_text(encoding="utf-8"))
    if "--record" in arguments:
        ratios.RECORDED.write_text(json.dumps(recorded | found, indent=2) + "\n", encoding="utf-8")
        return 0
    for line in (worse := ratios.complaints(found, recorded)):
        print(f"slower: {line}")
    return int(bool(worse))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
