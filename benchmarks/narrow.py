"""What a narrow scope costs, and what a failing function costs in a worker."""

import subprocess
import sys
import time
from pathlib import Path

import ratios
import torch.nn.functional as F

from conformance.config.offer import Offer
from conformance.generation.bundled import default_cases
from conformance.generation.selection import fitted_cases
from conformance.spec.conditions import read_scope
from conformance.testing import assert_conforms

NARROW = {"op": "conv", "rank": 2, "kernel": 3, "stride": 1, "dilation": 1, "groups": 1}
KERNEL = """
import torch.nn.functional as F

def conv(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    if max(stride) > 1 and groups > 1:
        raise ValueError("a stride needs one group")
    wrong = max(dilation) > 1 and groups == 1
    return F.conv2d(x, w, b, stride, padding, dilation, groups) * (1.5 if wrong else 1)
"""
CONFIG = "backends: {mine: {function: 'kernel.py:conv', like: F.conv2d}}"
HERE = """
import kernel
from conformance.testing import assert_conforms

assert_conforms(kernel.conv, like="F.conv2d", quick=True)
"""


def scopes(folder: Path) -> None:
    # PyTorch's own known faults fail here, so they are accepted as they come.
    expected = {"baseline": folder / "baseline.txt", "write_baseline": True, "name": "conv2d"}
    default_cases()
    start = time.perf_counter()
    made = fitted_cases(Offer(scope=read_scope(NARROW)))
    print(f"fitting {len(made)} cases: {time.perf_counter() - start:.2f} s")
    for name, scope in ("narrow", NARROW), ("wide", None):
        start = time.perf_counter()
        results = assert_conforms(F.conv2d, like=F.conv2d, scope=scope, **expected)
        print(f"{name} scope, {len(results)} cases: {time.perf_counter() - start:.1f} s")


def failing_function(folder: Path) -> None:
    (folder / "kernel.py").write_text(KERNEL)
    (folder / "conformance.yaml").write_text(CONFIG)
    seconds = []
    for words in ["-c", HERE], ["-m", "conformance", "run", "--backend", "mine", "--quick"]:
        start = time.perf_counter()
        done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
        seconds.append(time.perf_counter() - start)
    print(done.stdout.splitlines()[-1].strip("= "))
    here, worker = seconds
    print(f"in this process {here:.1f} s, in a worker {worker:.1f} s")
    ratios.report("a failing kernel in a worker against this process", worker / here)


if __name__ == "__main__":
    {"scopes": scopes, "failing": failing_function}[sys.argv[1]](Path(sys.argv[2]))
