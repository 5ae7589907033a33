"""What a run comes to, gathered result by result. The plugin and `assert_conforms` both use it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from conformance.judging.records import ResultRecord
from conformance.report.baseline import Accepted, Baseline, write_baseline
from conformance.report.groups import Alike, Grouping
from conformance.report.messages import printable
from conformance.report.overview import counted
from conformance.report.tally import Tally

_REASONS_SHOWN = 3


class Summary:
    def __init__(self, baseline: Baseline | None = None, sharded: bool = False) -> None:
        self.baseline = baseline
        self.tally = Tally()
        self.grouping = Grouping()
        # The edits that would make the baseline agree with the run.
        self.edits: dict[str, None] = {}
        # By backend and entry of its scope, how many cases that entry has ruled out.
        self.outside: dict[str, dict[str, int]] = {}
        self._accepted = Accepted(sharded)
        self._unsupported: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, result: ResultRecord) -> Alike | None:
        """Gives its like, if the result is a failure that the baseline does not expect."""
        self.tally.add(result)
        self._accepted.add(result, self.tally.backends[result.backend].left_out)
        if result.verdict == "unsupported" and result.reason:
            self._unsupported[result.backend][result.reason.splitlines()[0]] += 1
        edits = self.baseline.difference(result).lines() if self.baseline else []
        self.edits |= dict.fromkeys(edits)
        return (
            None if self.baseline and result.unexpected and not edits else self.grouping.add(result)
        )

    def write_baseline(self, path: Path, old_names: Collection[str] = ()) -> None:
        write_baseline(path, self._accepted, old_names)

    def lines(self) -> Iterator[str]:
        """What was checked on each backend, and what was not."""
        for name, backend in self.tally.backends.items():
            if backend.error:
                yield f"{name} cannot start: {backend.error}"
                continue
            yield f"{name}{backend.label}: {self.tally.line(name)}"
            facts = [backend.packages, backend.device, *backend.device_facts]
            facts += [f"{backend.threads} threads"] if backend.threads else []
            yield "    " + ", ".join(filter(None, [*facts, *backend.switches]))
            if backend.left_out:
                yield f"    left out, as the adapter lacks them: {', '.join(backend.left_out)}"
            if not backend.guarded:
                yield "    bounds is not checked, as no guard reaches this kernel's memory"
            if compared := self.tally.compared(name):
                yield "    compared " + ", ".join(
                    f"{check} in {n:,}" for check, n in compared.items()
                )
            if reasons := self._unsupported[name].most_common(_REASONS_SHOWN):
                listed = "; ".join(f"{printable(text)[:100]} ({n:,})" for text, n in reasons)
                yield f"    unsupported, most often: {listed}"
            if outside := self.outside.get(name):
                entries = ", ".join(f"{n:,} not {entry}" for entry, n in outside.items())
                yield f"    {counted(sum(outside.values()), 'case')} outside its scope: {entries}"
        for name, issue in self.tally.stale:
            yield f"stale known issue on {name}, which no longer shows: {issue}"

    def complaints(self, baseline_name: object, most: int) -> list[str]:
        """Why the run is not green, apart from its failures."""
        edits = [f"  {line}" for line in self.edits]
        if len(edits) > most:
            edits[most:] = [
                f"  and {len(edits) - most:,} more; writing the baseline makes them all"
            ]
        heading = [f"to agree with this run, {baseline_name} needs:"] if edits else []
        return [*self.tally.unchecked.values(), *heading, *edits]
