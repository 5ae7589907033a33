"""The floor for the default run on one backend: the same framework calls, and nothing else.

It has no pytest, worker, oracle or comparison, and never restarts. So it must leave out the cases
whose known issues can kill it.
"""

import contextlib
import importlib
import os
import sys
from pathlib import Path

import numpy as np

from conformance.judging.verdicts import FATAL
from conformance.oracle.draws import planned_draws
from conformance.oracle.dtypes import carrier
from conformance.spec.config import load_config
from conformance.spec.loader import load

CASES = Path(__file__).parents[1] / "cases"


def main(name: str) -> None:
    config = load_config()
    backend = config.backend(name)
    os.environ.pop("CONV_CONFORMANCE_CACHE", None)
    os.environ.update(backend.env, TF_CPP_MIN_LOG_LEVEL="3")
    module, _, class_name = backend.adapter.partition(":")
    adapter = getattr(importlib.import_module(module), class_name)(backend.options)
    fatal = [i for i in config.known_issues if i.names(backend) and FATAL & set(i.verdicts)]
    for path in sorted(CASES.rglob("*.conv.yaml")):
        for case in load(path, full=False).cases:
            if case.expect == "rejected" or any(issue.when.holds(case) for issue in fatal):
                continue
            conv, dtype = case.conv, carrier(case.conv.dtype)
            with contextlib.suppress(Exception):
                for number, draw in enumerate(planned_draws(case) * case.repeat):
                    x, w, b, dy, *tangents = (
                        a if a is None else np.array(a, dtype) for a in draw.arrays
                    )
                    for _ in range(1 + ("repeatable" in case.checks)):
                        adapter.forward(conv, x, w, b)
                        if conv.wrt:
                            adapter.backward(conv, x, w, b, dy)
                    if not number and "shape" in case.checks:
                        adapter.output_shape(conv, x, w, b)
                    if "forward_mode" in case.checks:
                        adapter.forward_mode(conv, x, w, b, *tangents)
                    if "second_order" in case.checks:
                        adapter.second_order(conv, x, w, b, dy, *tangents)


if __name__ == "__main__":
    main(sys.argv[1])
