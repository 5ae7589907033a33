"""The steered cases of a run under pytest."""

import hashlib
import json
from pathlib import Path

import pytest
from filelock import FileLock

from conformance.generation.selection import usual_cases
from conformance.judging.records import BackendRecord
from conformance.plugin.setup import scratch_folder
from conformance.running.runner import Runner
from conformance.spec.case import STEERED, Case
from conformance.spec.files.loader import load_mapping
from conformance.spec.resolve import resolve
from conformance.steering.steered import as_steered, steer


def steered_cases(config: pytest.Config, runner: Runner) -> list[Case]:
    """No search is made for a listing, or for a few named cases. Raises InputError."""
    if given := config.option.conv_case:
        return [
            as_steered(case) for n, keys in enumerate(given, 1) for case in load_mapping(keys, n)
        ]
    keyword = config.option.keyword
    is_picked = (keyword and STEERED not in keyword) or any("::" in word for word in config.args)
    if is_picked or (config.option.collectonly and not keyword):
        return []
    # Under xdist the first worker searches, and the others take its cases.
    scratch_folder(config).mkdir(mode=0o700, exist_ok=True)
    name = hashlib.sha256(runner.record.name.encode()).hexdigest()[:16]
    file = Path(scratch_folder(config), f"steered-{name}.json")
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            quick = config.option.conv_quick
            cases = steer(runner, usual_cases(runner.offer, quick), quick)
            found = [runner.record.model_dump(), [case.keys() for case in cases]]
            file.write_text(json.dumps(found), encoding="utf-8")
        record, entries = json.loads(file.read_text(encoding="utf-8"))
    runner.record = BackendRecord(**record)
    return [as_steered(resolve(keys)) for keys in entries]
