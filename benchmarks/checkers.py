"""One small case, end to end, against each framework's own gradient checker."""

import contextlib
import io
import statistics
import time
from collections.abc import Callable

import jax
import numpy as np
import ratios
import tensorflow as tf
import torch
from jax.test_util import check_grads

from conformance.config.configuration import load_config
from conformance.running.runner import Runner, Settings
from conformance.spec.resolve import resolve
from conformance.testing import assert_conforms

KEYS = {"batch": 5, "in_channels": 4, "out_channels": 6, "input": [8, 6], "kernel": 3, "padding": 1}


def milliseconds(function: Callable[[], object], runs: int) -> float:
    """The median, after one run that pays for imports and compilation."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[1:])


def main() -> None:
    with Runner(load_config().backend("torch"), (), Settings()) as runner:

        def one_case() -> None:
            result = runner.run(resolve(KEYS))
            assert result.verdict == "pass" and result.json_line()

        in_worker = milliseconds(one_case, 200)
    print(f"one case in a worker, from its keys to its line of results: {in_worker:.1f} ms")

    conv2d = torch.nn.functional.conv2d
    # Each call prints its summary.
    with contextlib.redirect_stderr(io.StringIO()):
        ours = milliseconds(lambda: assert_conforms(conv2d, like=conv2d, cases=[KEYS]), 200)
    print(f"one case by assert_conforms: {ours:.2f} ms")

    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(5, 4, 8, 6)), rng.normal(size=(6, 4, 3, 3))
    leaves = [torch.tensor(array, requires_grad=True) for array in (x, w)]
    nhwc = [x.transpose(0, 2, 3, 1).copy(), w.transpose(2, 3, 1, 0).copy()]
    jax.config.update("jax_enable_x64", True)

    def gradcheck(fast: bool) -> object:
        return torch.autograd.gradcheck(
            lambda x, w: torch.nn.functional.conv2d(x, w, padding=1), leaves, fast_mode=fast
        )

    for name, function in {
        "torch.autograd.gradcheck": lambda: gradcheck(fast=False),
        "gradcheck's fast mode": lambda: gradcheck(fast=True),
        "tf.test.compute_gradient": lambda: tf.test.compute_gradient(
            lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), nhwc
        ),
        "jax check_grads": lambda: check_grads(
            lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"), (x, w), 1, modes=["rev"]
        ),
    }.items():
        theirs = milliseconds(function, 200 if "fast" in name else 5)
        print(f"  {name}: {theirs:.2f} ms, {theirs / ours:.2f}x that")
        if "gradcheck" in name:
            ratios.report(f"one case in a worker against {name}", in_worker / theirs)
            ratios.report(f"one case in this process against {name}", ours / theirs)


if __name__ == "__main__":
    main()
