"""What counts as an intermittent failure: one that does not show on every repeat."""

from conformance.judging.records import ResultRecord
from conformance.judging.verdicts import BAD

# A failure is steady if it shows this many times in a row.
STEADY_RUNS = 10
# How often an intermittent fault gets to show itself before a case counts as passing.
INTERMITTENT_RUNS = 20


def is_intermittent(result: ResultRecord, check: str) -> bool:
    """Whether what became of this check may be chance, on this run or by a known issue."""
    record = result.checks.get(check)
    if record and record.verdict in BAD:
        return not record.steady and (result.intermittent or is_known_intermittent(result, check))
    # A crash takes the other checks with it.
    bad = [name for name, other in result.checks.items() if other.verdict in BAD]
    return not record and bool(bad) and all(is_intermittent(result, name) for name in bad)


def is_known_intermittent(result: ResultRecord, check: str) -> bool:
    """Whether an intermittent known issue accounts for what became of this check."""
    record = result.checks.get(check)
    return result.known_intermittent and bool(result.known_issue or (record and record.known))


def is_excused_as_intermittent(result: ResultRecord, check: str) -> bool:
    """Whether a known issue lets this check pass on one run and not on the next."""
    return is_known_intermittent(result, check) and is_intermittent(result, check)
