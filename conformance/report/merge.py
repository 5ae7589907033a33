"""Joins shards and backends into one matrix, and says what is amiss with them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from conformance.judging.records import RunRecord
from conformance.judging.verdicts import WORST_FIRST
from conformance.report.reader import Entry, Run, read_runs
from conformance.report.tally import Tally


@dataclass
class Merged:
    runs: list[Run]
    entries: list[Entry]
    tally: Tally
    # Problems make the matrix unfit to trust; warnings do not.
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def date(self) -> str:
        return max(run.record.time for run in self.runs)[:10]

    def lines(self, target: Path) -> Iterable[bytes]:
        """One run after another, so that each result keeps its machine and its versions."""
        kept = set(map(id, self.entries))
        for run in self.runs:
            entries = [entry for entry in run.entries if id(entry) in kept]
            yield from (r.json_line().encode() for r in (_copied(run, target), *run.backends))
            yield from (entry.line + b"\n" for entry in entries)
            if run.end and _counts_agree(run):
                counts = Counter(entry.outcome for entry in entries)
                yield run.end.model_copy(update={"counts": dict(counts)}).json_line().encode()


def _copied(run: Run, target: Path) -> RunRecord:
    source, folder = run.path.resolve(), target.resolve().parent
    if source == target.resolve():
        return run.record
    below = source.relative_to(folder).as_posix() if source.is_relative_to(folder) else ""
    return run.record.model_copy(update={"merged": True, "merged_from": below})


def _counts_agree(run: Run) -> bool:
    return bool(run.end and +Counter(run.end.counts) == run.counts)


def merge(paths: Iterable[Path]) -> Merged:
    runs = [run for path in paths for run in read_runs(path)]
    kept: dict[tuple[str, ...], Entry] = {}
    duplicates: Counter[str] = Counter()
    for entry in (entry for run in runs for entry in run.entries):
        key = entry.id, entry.backend, entry.file, entry.name
        duplicates[entry.backend] += key in kept
        kept[key] = worse(kept.get(key, entry), entry)
    merged = Merged(runs, list(kept.values()), Tally())
    for backend in (backend for run in runs for backend in run.backends):
        if backend.error or backend.name not in merged.tally.backends:
            merged.tally.backends[backend.name] = backend
    for entry in merged.entries:
        merged.tally.add(entry.record)
    merged.tally.out_of_scope |= {name for run in runs if run.end for name in run.end.out_of_scope}
    merged.warnings += [
        f"{name} has {count:,} duplicate results; the worse of each is kept"
        for name, count in (+duplicates).items()
    ]
    merged.problems += [*_unfinished(runs), *_missing_shards(runs), *_mixed_versions(runs)]
    merged.problems += [f"{b.name} did not start: {b.error}" for b in merged.tally.broken]
    return merged


def worse(one: Entry, other: Entry) -> Entry:
    return min(one, other, key=lambda e: (WORST_FIRST.index(e.verdict), e.outcome == "known"))


def _unfinished(runs: list[Run]) -> Iterable[str]:
    for run in runs:
        what = f"shard {run.record.shard}" if run.record.shard else "the run"
        if not run.end:
            yield f"{what} in {run.path} is unfinished: it stops after {len(run.entries):,} results"
        elif not _counts_agree(run):
            yield (
                f"{what} in {run.path} is damaged: its last line counts {run.end.counts}, "
                f"but it holds {dict(run.counts)}"
            )


def _missing_shards(runs: list[Run]) -> Iterable[str]:
    present: dict[tuple[str, int], set[int]] = defaultdict(set)
    for run in runs:
        if run.record.shard:
            index, count = map(int, run.record.shard.split("/"))
            for name in run.record.backends or [backend.name for backend in run.backends]:
                present[name, count].add(index)
    for (name, count), indexes in present.items():
        if absent := [f"{n}/{count}" for n in range(1, count + 1) if n not in indexes]:
            yield f"missing shard of {name}: {', '.join(absent[:20])}"


def _mixed_versions(runs: list[Run]) -> Iterable[str]:
    seen: dict[tuple[str, str], set[str]] = defaultdict(set)
    for backend in (backend for run in runs for backend in run.backends):
        for package, version in backend.versions.items():
            seen[backend.name, package].add(version)
    for name in dict.fromkeys(name for name, _ in seen):
        started = (b for run in runs for b in run.backends if b.name == name and not b.error)
        if len(kinds := sorted({backend.cpu or "native" for backend in started})) > 1:
            yield f"{name} ran as {' and as '.join(kinds)}; give each a backend of its own name"
    for (name, package), versions in seen.items():
        if len(versions) > 1:
            listed = ", ".join(sorted(versions))
            yield f"the parts of {name} ran different versions of {package}: {listed}"
