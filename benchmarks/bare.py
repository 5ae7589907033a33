"""The floor for the default run on one backend: the same framework calls, and nothing else.

It has no pytest, worker, oracle or comparison, and never restarts. So it must leave out the cases
whose known issues can kill it.
"""

import contextlib
import importlib
import os
import sys
from pathlib import Path

from conformance.checks.base import Request
from conformance.checks.registry import REGISTRY
from conformance.judging.verdicts import FATAL
from conformance.model.operations import FORWARD
from conformance.oracle.draws import planned_draws
from conformance.running.requests import arguments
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
    rules = [rule for issue in config.known_issues for rule in issue.rules]
    fatal = [rule for rule in rules if rule.names([name]) and FATAL & set(rule.verdicts)]
    for path in sorted(CASES.rglob("*.conv.yaml")):
        for case in load(path, full=False).cases:
            if case.expect == "rejected" or any(issue.when.holds(case) for issue in fatal):
                continue
            checks = [REGISTRY[name] for name in case.checks]
            draws = planned_draws(case, [role for check in checks for role in check.drawn])
            operations = dict.fromkeys([FORWARD, *(check.operation for check in checks)])
            with contextlib.suppress(Exception):
                for operation in operations:
                    for draw in draws * case.repeat if operation.results else draws[:1]:
                        arrays = arguments(Request(operation, case.conv, draw))
                        getattr(adapter, operation.name)(case.conv, *arrays)


if __name__ == "__main__":
    main(sys.argv[1])
