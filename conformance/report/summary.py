"""What a run comes to, gathered result by result. The plugin and `assert_conforms` both use it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from conformance.config.offer import Offer
from conformance.judging.records import ResultRecord
from conformance.report.baseline import Accepted, Baseline, write_baseline
from conformance.report.groups import Alike, Grouping
from conformance.report.messages import branch_lines, printable
from conformance.report.overview import counted
from conformance.report.tally import Tally
from conformance.spec.case import FITTED
from conformance.spec.conditions import Condition
from conformance.spec.resolve import outline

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
        # By backend and a value that its scope names, the condition on a case with that value.
        self._named: dict[tuple[str, str], Condition] = {}
        # For such a value that no case has compared yet, why a generated case with it did not.
        self._refused: dict[tuple[str, str], str] = {}

    def expect_values(self, backend: str, offer: Offer) -> None:
        self._named |= {(backend, text): condition for text, condition in offer.named_values()}

    def unmet_values(self) -> list[str]:
        """A sentence for each value of a scope on which every case was skipped."""
        return [
            f"on {backend}, no case with {text} was compared, though its scope names that: {reason}"
            for (backend, text), reason in self._refused.items()
        ]

    def _note_values(self, result: ResultRecord) -> None:
        waiting = [key for key in self._named if key[0] == result.backend]
        case = outline(result.case) if waiting else None
        for key in (key for key in waiting if case and self._named[key].holds(case)):
            if any(check.verdict != "unsupported" for check in result.checks.values()):
                del self._named[key]
                self._refused.pop(key, None)
            elif result.file == FITTED:
                self._refused[key] = result.reason

    def add(self, result: ResultRecord) -> Alike | None:
        """Gives its like, if the result is a failure that the baseline does not expect."""
        self.tally.add(result)
        self._note_values(result)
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
            if compared := self.tally.compared(name):
                yield "    compared " + ", ".join(
                    f"{check} in {n:,}" for check, n in compared.items()
                )
            facts = [backend.packages, backend.device, *backend.device_facts]
            facts += [f"{backend.threads} threads"] if backend.threads else []
            yield "    " + ", ".join(filter(None, [*facts, *backend.switches]))
            if backend.left_out:
                yield f"    left out, as the adapter lacks them: {', '.join(backend.left_out)}"
            if not backend.guarded:
                yield "    bounds is not checked, as no guard reaches this kernel's memory"
            if reasons := self._unsupported[name].most_common(_REASONS_SHOWN):
                listed = "; ".join(f"{printable(text)[:100]} ({n:,})" for text, n in reasons)
                yield f"    not checked, most often: {listed}"
            if outside := self.outside.get(name):
                entries = ", ".join(f"{n:,} not {entry}" for entry, n in outside.items())
                yield f"    {counted(sum(outside.values()), 'case')} outside its scope: {entries}"
            yield from (f"    {line}" for line in branch_lines(backend))
        for name, issue in self.tally.stale:
            yield f"stale known issue on {name}, which no longer shows: {issue}"

    def complaints(self, baseline_name: object, most: int) -> list[str]:
        """Why the run is not green, apart from its failures."""
        return [*self.tally.unchecked.values(), *self.needed_edits(baseline_name, most)]

    def needed_edits(self, baseline_name: object, most: int) -> list[str]:
        edits = [f"  {line}" for line in self.edits]
        if len(edits) > most:
            edits[most:] = [
                f"  and {len(edits) - most:,} more; writing the baseline makes them all"
            ]
        heading = [f"to agree with this run, {baseline_name} needs:"] if edits else []
        return [*heading, *edits]
