"""Keeps answers for one run, so that backends share them: small ones in memory, others on disk."""

import contextlib
import functools
import json
from pathlib import Path

import numpy as np
from filelock import FileLock
from threadpoolctl import ThreadpoolController

from conformance.checks.solving import Solution, solve_checks
from conformance.judging.tolerance import PLAIN, Arithmetic, longest_quiet_sum
from conformance.oracle.definition import Array
from conformance.oracle.draws import Draw
from conformance.oracle.truth import Truth
from conformance.spec.case import Case

# Below this many multiplications, solving again is as quick as reading a file.
_ON_DISK_FROM = 2_000_000
# Below this many, BLAS threads gain nothing, and then spin on the cores that the worker needs.
_THREADED_FROM = 20_000_000
# Per-element differences cost about this many times as much.
_FULL_FACTOR = 100
# Of the other answers, memory holds small ones up to a total. The rest are solved each time.
_BYTES_OF_ONE = 512 << 10
_BYTES_OF_ALL = 64 << 20
# About what an array takes besides its elements.
_ARRAY_BYTES = 300
_thread_pools = functools.cache(ThreadpoolController)


def solve(case: Case, declared: Arithmetic = PLAIN, full: bool = False) -> Solution:
    return solve_checks(case, case.checks, full, declared)


class Answers:
    """Without a folder there is no other backend to share with, and nothing is kept."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder
        self._in_memory: dict[tuple[str, bool], Solution] = {}
        self._room = _BYTES_OF_ALL

    def solve(self, case: Case, declared: Arithmetic = PLAIN, full: bool = False) -> Solution:
        work = case.multiplications * (_FULL_FACTOR if full else 1)
        with _thread_pools().limit(limits=1 if work < _THREADED_FROM else None):
            # The data of these depends on what a backend has declared.
            own = case.conv.neighbours or longest_quiet_sum(case, declared)
            if self._folder is None or own:
                return solve(case, declared, full)
            if work >= _ON_DISK_FROM:
                return _from_disk(case, full, self._folder)
            return self._from_memory(case, full)

    def _from_memory(self, case: Case, full: bool) -> Solution:
        if (case.id, full) in self._in_memory:
            return self._in_memory[case.id, full]
        solution = solve(case, full=full)
        size = sum(array.nbytes + _ARRAY_BYTES for array in _arrays(solution).values())
        if size <= min(_BYTES_OF_ONE, self._room):
            self._in_memory[case.id, full] = solution
            self._room -= size
        return solution


def _from_disk(case: Case, full: bool, folder: Path) -> Solution:
    path, solution = folder / f"{case.id}.npz", None
    # A full disk only costs time here.
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if path.exists():
                return _read(path)
            solution = solve(case, full=full)
            _write(path, solution)
    return solution or solve(case, full=full)


def _arrays(solution: Solution) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    for n, truth in enumerate(solution.truths):
        for part, named in ("d", truth.draw.arrays), ("v", truth.values), ("s", truth.sums):
            arrays |= {f"{n}{part}/{key}": array for key, array in named.items()}
    return arrays


def _write(path: Path, solution: Solution) -> None:
    arrays = {name: _narrow(array) for name, array in _arrays(solution).items()}
    draws = [
        (t.draw.kind, t.draw.cotangent, t.draw.thinned, t.draw.sparse) for t in solution.truths
    ]
    arrays["about"] = np.array(json.dumps([solution.method, draws]))
    partial = path.with_suffix(".partial.npz")
    try:
        np.savez(partial, allow_pickle=False, **arrays)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


def _narrow(array: Array) -> Array:
    """The same values in fewer bytes, if a narrower type holds them."""
    for dtype in np.int16, np.float32:
        with np.errstate(all="ignore"):
            narrow = array.astype(dtype)
        if np.array_equal(narrow, array):
            return narrow
    return array


def _read(path: Path) -> Solution:
    with np.load(path) as file:

        def part(prefix: str) -> dict[str, Array]:
            names = (name for name in file.files if name.startswith(f"{prefix}/"))
            return {name.partition("/")[2]: file[name].astype(np.float64) for name in names}

        method, draws = json.loads(file["about"].item())
        truths = []
        for n, (kind, *about) in enumerate(draws):
            draw = Draw(kind, part(f"{n}d"), *about)
            truths.append(Truth(draw, part(f"{n}v"), part(f"{n}s")))
    return Solution(method, truths)
