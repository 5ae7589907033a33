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
_TURNS, _SECONDS_A_TURN = 15, 0.2


def milliseconds(function: Callable[[], object]) -> float:
    """The median of one turn."""
    times = []
    while sum(times) < _SECONDS_A_TURN:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def in_turns(functions: dict[str, Callable[[], object]]) -> dict[str, float]:
    """Each one's best turn. A shared machine has slow spells, and so each gets the same chances."""
    turns = [{name: milliseconds(one) for name, one in functions.items()} for _ in range(_TURNS)]
    return {name: min(turn[name] for turn in turns) for name in functions}


def their_checkers() -> dict[str, Callable[[], object]]:
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(5, 4, 8, 6)), rng.normal(size=(6, 4, 3, 3))
    leaves = [torch.tensor(array, requires_grad=True) for array in (x, w)]
    nhwc = [x.transpose(0, 2, 3, 1).copy(), w.transpose(2, 3, 1, 0).copy()]
    jax.config.update("jax_enable_x64", True)

    def gradcheck(fast: bool) -> object:
        return torch.autograd.gradcheck(
            lambda x, w: torch.nn.functional.conv2d(x, w, padding=1), leaves, fast_mode=fast
        )

    return {
        "torch.autograd.gradcheck": lambda: gradcheck(fast=False),
        "gradcheck's fast mode": lambda: gradcheck(fast=True),
        "tf.test.compute_gradient": lambda: tf.test.compute_gradient(
            lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), nhwc
        ),
        "jax check_grads": lambda: check_grads(
            lambda x, w: jax.lax.conv(x, w, (1, 1), "SAME"), (x, w), 1, modes=["rev"]
        ),
    }


def main() -> None:
    conv2d, theirs = torch.nn.functional.conv2d, their_checkers()
    with Runner(load_config().backend("torch"), (), Settings()) as runner:

        def in_a_worker() -> None:
            """From the case's keys to its line of results."""
            result = runner.run(resolve(KEYS))
            assert result.verdict == "pass" and result.json_line()

        ours = {
            "one case in a worker": in_a_worker,
            "one case in this process": lambda: assert_conforms(conv2d, like=conv2d, cases=[KEYS]),
        }
        # Each call of assert_conforms prints its summary.
        with contextlib.redirect_stderr(io.StringIO()):
            times = in_turns(ours | theirs)
    for name, taken in times.items():
        print(f"{name}: {taken:.2f} ms")
    for other in "torch.autograd.gradcheck", "gradcheck's fast mode":
        for name in ours:
            ratios.report(f"{name} against {other}", times[name] / times[other])


if __name__ == "__main__":
    main()
