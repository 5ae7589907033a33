"""Says what a framework's failure means on a processor that the published matrix lacks."""

from collections.abc import Iterator

from conformance.config.backend import BUILT_IN
from conformance.report.summary import Summary
from conformance.running.machine import this_machine
from conformance.running.shell import command_line
from conformance.spec.case import FITTED
from conformance.spec.files.source import read_yaml


def new_fault_advice(summary: Summary) -> Iterator[str]:
    """No line, if only a user's own kernels have failed, or the processor is a published one."""
    backends, machine = summary.tally.backends, this_machine()
    examples = [g.example for g in summary.grouping.groups() if backends[g.backend].built_in]
    if not examples or machine.vector_extensions in read_yaml(BUILT_IN / "published_on.yaml", ()):
        return
    yield (
        f"The published matrix has no processor like this one ({machine.cpu}), and frameworks "
        "choose their kernels by the processor. So this may be a new fault of the framework. "
        "To shrink it and write a report:"
    )
    for example in {one.backend: one for one in reversed(examples)}.values():
        bundled = example.file.startswith(("cases/", "backends/")) or example.file == FITTED
        words = ["repro", *([] if bundled else [example.file]), "--backend", example.backend]
        yield "  " + command_line(["conv-conformance", *words, "-k", example.name])
