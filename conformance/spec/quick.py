"""Chooses the few cases that between them cover the most ingredients, and pairs of them."""

import heapq
import itertools
from collections.abc import Iterator, Sequence

from conformance.checks.registry import DEFAULT_CHECKS
from conformance.model.geometry import spans
from conformance.spec.case import Case

MOST = 150
# An ingredient that no chosen case has is worth this many new pairs.
_SINGLE = 20
# A case of this many multiplications takes about twice as long as a tiny one.
_DOUBLE_COST = 20_000_000


def quick(cases: Sequence[Case]) -> list[Case]:
    """Greedy: each next case is the one that adds the most for its cost. The order is kept."""
    if len(cases) <= MOST:
        return list(cases)
    covered: set[tuple[str, ...]] = set()
    words = [sorted(set(_ingredients(case))) for case in cases]

    def offered(n: int) -> set[tuple[str, ...]]:
        return {*zip(words[n]), *itertools.combinations(words[n], 2)} - covered

    def ranked(n: int) -> tuple[float, int]:
        gain = sum(_SINGLE if len(new) == 1 else 1 for new in offered(n))
        return -gain / (1 + cases[n].multiplications * cases[n].repeat / _DOUBLE_COST), n

    # Gains only shrink, so a case that is still first after a recount is the best.
    heap, chosen = sorted(map(ranked, range(len(cases)))), list[int]()
    while len(chosen) < MOST:
        fresh = ranked(heapq.heappop(heap)[1])
        if fresh <= heap[0]:
            chosen.append(fresh[1])
            covered |= offered(fresh[1])
        else:
            heapq.heappush(heap, fresh)
    return [cases[n] for n in sorted(chosen)]


def _ingredients(case: Case) -> Iterator[str]:
    conv = case.conv
    if case.expect == "rejected":
        # Nothing is computed, so the rest of it covers nothing.
        zero = 0 in conv.stride, 0 in conv.dilation
        yield f"rejected {conv.transposed} {zero} {conv.groups > 1} {case.bias}"
        return
    if case.empty or not conv.batch:
        yield f"empty {case.empty} {conv.transposed} {conv.groups > 1} {max(conv.stride) > 1}"
        return
    amounts = [amount for pair in conv.padding for amount in pair]
    axes = list(zip(conv.input, spans(conv), conv.stride, conv.padding, strict=True))
    values = {
        "transposed": conv.transposed,
        "rank": conv.rank,
        "dtype": conv.dtype,
        "layout": conv.layout == "channels_last",
        "kernel layout": conv.kernel_layout != "native",
        "groups": (
            conv.groups > 1,
            conv.depthwise,
            conv.depthwise and conv.out_channels > conv.groups,
        ),
        "stride": (min(max(conv.stride), 3), len(set(conv.stride)) > 1),
        "dilation": (max(conv.dilation) > 1, len(set(conv.dilation)) > 1),
        "kernel": (min(max(conv.kernel), 5), len(set(conv.kernel)) > 1),
        "padding": (any(amounts), any(a != b for a, b in conv.padding)),
        "mode": conv.padding_mode,
        "bias": case.bias,
        "batch": _size_class(conv.batch),
        "inputs": _size_class(conv.in_channels),
        "outputs": _size_class(conv.out_channels),
        "width": _size_class(conv.input[-1]),
    }
    yield from (f"{name} {value}" for name, value in values.items())
    present = {
        f"padding {conv.padding_name}": conv.padding_name not in (None, "valid"),
        f"autocast {conv.autocast}": bool(conv.autocast),
        "cropped": min(amounts) < 0,
        "overhang": any(max(padding) >= span for _, span, _, padding in axes),
        "gaps": any(stride > span for _, span, stride, _ in axes),
        "remainder": any((n + sum(padding) - span) % stride for n, span, stride, padding in axes),
        "output padding": any(conv.output_padding),
        "one output": 1 in conv.output,
        "long sums": case.longest_sum() > 2048,
        f"only {conv.wrt}": len(conv.wrt) < 2 + case.bias,
    }
    yield from (name for name, there in present.items() if there)
    yield from (f"{role} {view}" for role, view in conv.memory.items() if view != "contiguous")
    yield from (name for name in case.checks if name not in DEFAULT_CHECKS)
    for changes in case.keys().get("after", []) if case.after else ():
        yield f"after {sorted(changes)}"


def _size_class(size: int) -> str:
    if size < 16:
        return "one" if size == 1 else "few" if size < 8 else "several"
    return f"{'many' if size < 64 else 'very many'} {size % 8 == 0}"
