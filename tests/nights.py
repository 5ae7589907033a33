"""Simulated nights: real results of small kernels, stored under any date, version and processor."""

import functools
import json
from collections import Counter

from harness import ORDINARY, make_case
from reference import Reference

from conformance import Unsupported
from conformance.config.backend import Backend
from conformance.judging.records import BackendRecord, EndRecord, RunRecord
from conformance.report.tally import outcome
from conformance.running.processes.in_process import InProcess
from conformance.running.runner import Runner, Settings

HOSTILE = "</script><img src=x onerror=\"document.title='pwned'\"> | `x` [a](b) {{ 7 * 7 }}"


class Broken(Reference):
    """Both gradients are doubled."""

    def backward(self, conv, x, w, b, dy):
        return [None if g is None else 2 * g for g in super().backward(conv, x, w, b, dy)]


class Refusing(Reference):
    def forward(self, conv, x, w, b):
        raise Unsupported("this kernel has no such convolution")


KERNELS = {"right": Reference, "wrong": Broken, "refusing": Refusing}


@functools.cache
def _result(state, keys):
    runner = Runner(Backend("mine"), (), Settings(), InProcess(KERNELS[state]()))
    return runner.run(make_case(**json.loads(keys)))


def result(name, state="right", backend="mine", issue=None, **keys):
    """With `issue`, a known issue covers it: as its excuse, or in vain if the kernel is right."""
    found = _result(state, json.dumps(ORDINARY | keys)).model_copy(deep=True)
    found.name, found.backend, found.file = name, backend, "a.conv.yaml"
    found.repeat = f"pytest 'a.conv.yaml::{name}' --conv-backend {backend}"
    if issue:
        found.covered_by = {issue: state == "wrong"}
    if issue and state == "wrong":
        found.known_issue, found.known_issue_ids = issue, ["the-known-one"]
        for check in found.checks.values():
            check.known = check.verdict == "fail"
    return found


def write_night(folder, date, results, version="1.0", cpu="One CPU", shard=None, unstarted=()):
    names = list(dict.fromkeys(found.backend for found in results))
    flags = [f"avx512_{word}" for word in ("bf16", "vnni", "vbmi", "bitalg", "vpopcntdq")] * 4
    lines = [
        RunRecord(id=date, time=f"{date}T02:00:00", cpu=cpu, cpu_flags=flags, shard=shard),
        *(BackendRecord(name=name, versions={"kernels": version}) for name in names),
        *(BackendRecord(name=name, error="no module named absent") for name in unstarted),
        *results,
        EndRecord(counts=Counter(map(outcome, results))),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.jsonl").write_bytes("".join(line.json_line() for line in lines).encode())
    return folder
