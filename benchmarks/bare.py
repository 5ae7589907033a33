"""The floor for the default run on one backend: the very same calls, and nothing else.

`record` runs the default cases and stores every call that they make. `replay`, which is timed,
makes those calls on the adapter, with no pytest, worker, oracle or comparison. Where a call kills
it, it goes on with the next case in a new fork.
"""

import importlib
import multiprocessing
import os
import pickle
import signal
import sys
from pathlib import Path
from typing import Any

# A known hang is cut as short as in a run.
HANG_SECONDS = 10


def record(name: str, folder: Path) -> None:
    from conformance.config.configuration import load_config
    from conformance.generation.selection import usual_cases
    from conformance.running.runner import Runner, Settings
    from conformance.running.trials.requests import arguments

    config = load_config()
    backend = config.backend(name)
    cases = usual_cases(backend.offer)
    folder.mkdir()
    with Runner(backend, config.known_issues, Settings()) as runner:
        for number, case in enumerate(cases):
            trial = runner.attempt(case)
            requests = [*trial.earlier, *trial.requests]
            # Separable data is built where the kernel runs, so the bare script has no such calls.
            requests = [] if case.separable else requests
            calls = [
                (r.operation, r.conv, arguments(r), r.draw.variant, r.usage, r.mode)
                for r in requests
            ]
            (folder / str(number)).write_bytes(pickle.dumps(calls))
            if runner.may_be_damaged(case, runner.result(trial)):
                runner.discard_executor()
    about = backend.adapter, dict(backend.options), dict(backend.env), len(cases)
    (folder / "about").write_bytes(pickle.dumps(about))


def replay(name: str, folder: Path) -> None:
    from conformance.worker.service import arena_of

    path, options, env, cases = pickle.loads((folder / "about").read_bytes())
    os.environ.pop("CONV_CONFORMANCE_CACHE", None)
    os.environ.update(env, TF_CPP_MIN_LOG_LEVEL="3")
    module, _, class_name = path.partition(":")
    adapter_class = getattr(importlib.import_module(module), class_name)
    context = multiprocessing.get_context("fork")
    counters: list[Any] = [context.RawValue("i", 0) for _ in range(3)]
    started, made, raised = counters

    def go_on() -> None:
        adapter = adapter_class(options)
        while started.value < cases:
            calls = pickle.loads((folder / str(started.value)).read_bytes())
            started.value += 1
            for operation, conv, arrays, variant, usage, mode in calls:
                signal.alarm(HANG_SECONDS)
                made.value += 1
                arena_of(adapter).begin((), variant)
                arena_of(adapter).usage, arena_of(adapter).mode = usage, mode
                further = operation.keywords(conv)
                usual = len(arrays) - len(further)
                try:
                    keywords = dict(zip(further, arrays[usual:], strict=True))
                    getattr(adapter, operation.name)(conv, *arrays[:usual], **keywords)
                except Exception:
                    raised.value += 1

    deaths = 0
    while (before := started.value) < cases:
        process = context.Process(target=go_on)
        process.start()
        process.join()
        deaths += bool(process.exitcode)
        if started.value == before:
            sys.exit(f"{name} does not start")
    counts = f"{made.value:,} calls, of which {raised.value:,} raised and {deaths} killed it"
    print(f"  bare {name}: {counts}", file=sys.stderr)


if __name__ == "__main__":
    {"record": record, "replay": replay}[sys.argv[1]](sys.argv[2], Path(sys.argv[3]))
