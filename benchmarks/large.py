"""A separable case with 4.9 GB of input: its peak memory, and the time to build and compare."""

import math
import resource
import timeit

import numpy as np
import psutil

from conformance.config.configuration import load_config
from conformance.oracle import separable
from conformance.running import memory
from conformance.running.runner import Runner, Settings
from conformance.spec.resolve import resolve

# In channels last, PyTorch makes no copy of its own.
KEYS = {"batch": 18, "in_channels": 16, "out_channels": 2, "input": [2047, 2047], "kernel": 1}
KEYS |= {"stride": 4, "layout": "channels_last", "data": ["separable"], "wrt": []}


def peak_bytes(process: psutil.Process) -> int:
    with open(f"/proc/{process.pid}/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if line.startswith("VmHWM"))


def peaks() -> None:
    case = resolve(KEYS)
    with Runner(load_config().backend("torch"), (), Settings()) as runner:
        runner.run(resolve(KEYS | {"input": [9, 9]}))
        worker = psutil.Process().children(recursive=True)[-1]
        idle, peak, discard = peak_bytes(worker), [], runner.discard_executor

        def measure_and_discard() -> None:
            peak.append(peak_bytes(worker))
            discard()

        runner.discard_executor = measure_and_discard  # type: ignore[method-assign]
        verdict = runner.run(case).verdict
    own, host = memory.own_bytes(case), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    ratio = (peak[0] - idle) / own
    print(f"{memory.gigabytes(own)} of operands and results on torch: {verdict}")
    print(f"  the worker grew by {ratio:.2f}x that; the host peaked at {host:.0f} MB")


def passes(dtype: str) -> None:
    """Both sides write into fresh memory."""
    data = next(separable.draws(resolve(KEYS | {"batch": 4, "dtype": dtype})))
    outer = data.arrays["input"]

    def build_and_compare() -> None:
        assert outer.mismatch(outer.dense(), 0.25) is None

    ours, one_pass = (
        min(timeit.repeat(function, number=1, repeat=3))
        for function in (build_and_compare, lambda: np.ones(outer.shape, dtype))
    )
    what = f"building and comparing {math.prod(outer.shape):,} elements of {dtype}"
    print(f"  {what}: {ours:.2f} s, {ours / one_pass:.1f}x one pass that writes them")


if __name__ == "__main__":
    peaks()
    passes("float32")
    passes("float16")
