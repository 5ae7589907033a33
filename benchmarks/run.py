"""Prints the speed ratios, each with both sides measured now. Name sections to run only those."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import psutil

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
    script("narrow.py", folder)


def steering(folder: Path) -> None:
    script("steering.py", folder)


def page(folder: Path) -> None:
    measure(suite(folder, "--backend", "torch"))
    script("page.py", folder / "report/results.jsonl", folder)


def main_job(folder: Path, cache: str, *arguments: object) -> tuple[float, Counter[str], float]:
    """The seconds of `pytest cases` and of each backend's items, and the cores kept busy."""
    junit = folder / "junit.xml"
    command = ["-m", "pytest", HERE.parent / "cases", f"--junitxml={junit}", *arguments]
    psutil.cpu_percent()
    seconds, each = measure(command, folder / cache)[0], Counter[str]()
    busy = psutil.cpu_percent() * psutil.cpu_count() / 100
    for item in ElementTree.parse(junit).iter("testcase"):
        name = next(n for n in DEFAULT_BACKENDS if item.attrib["name"].endswith(f"{n}]"))
        each[name] += float(item.attrib["time"])
    return seconds, each, busy


def default_run(folder: Path) -> None:
    serial, cold, busy = main_job(folder, "serial")
    print(f"default run, cold: {serial:.0f} s, {busy:.2f} cores busy")
    print("  " + ", ".join(f"{name} {cold[name]:.0f} s" for name in DEFAULT_BACKENDS))
    cases = ElementTree.parse(folder / "junit.xml").iter("testcase")
    fused = [case for case in cases if re.search("fused|causal", case.attrib["classname"])]
    print(f"  fused and causal cases: {sum(float(case.attrib['time']) for case in fused):.0f} s")
    warm = main_job(folder, "serial", "--conv-backend=jax", f"--conv-report={folder}")[1]["jax"]
    print(f"second run on jax: {warm:.0f} s, {cold['jax'] / warm:.1f}x faster than the first")
    as_make_check = "--conv-quick", "-n2", "--dist=worksteal", f"--conv-report={folder}"
    quick = main_job(folder, "quick", *as_make_check)[0]
    print(f"make check, cold: {quick:.0f} s, {quick / serial:.2f} of the default run")


def overhead(folder: Path) -> None:
    """Each backend's default run against a script that makes the same calls and nothing else."""
    for name in DEFAULT_BACKENDS:
        whole = main_job(folder, name + " cache", f"--conv-backend={name}")[0]
        measure([HERE / "bare.py", "record", name, folder / name], folder / (name + " cache"))
        bare = measure([HERE / "bare.py", "replay", name, folder / name])[0]
        print(f"{name}: {whole:.0f} s, bare {bare:.0f} s: {whole / bare:.2f}x")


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
        steering,
        collection,
        memory,
        page,
        default_run,
        overhead,
        emulation,
    )
}

if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{this_machine().processor}, {os.cpu_count()} cores")
    for name in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            SECTIONS[name](Path(scratch))
