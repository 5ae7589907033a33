"""The keys that the generator chooses, in its order, and the values that it tries for each.

Each function gets the draft so far, and gives values in the order in which to try them.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, get_args

from conformance.checks.registry import REGISTRY, applicable, default_checks
from conformance.checks.reuse import REUSE
from conformance.model.activations import ACTIVATIONS
from conformance.model.dtypes import DEFAULT_DTYPE, DTYPES
from conformance.model.geometry import SIZE_KEEPING, named_padding, spans
from conformance.model.layouts import spatial_letters
from conformance.model.roles import DIFFERENTIABLE, OPERANDS
from conformance.model.splits import SPATIAL, axes_for, mesh, spatial_index
from conformance.oracle.draws import DATA_KINDS, RANDOM_KINDS
from conformance.spec import keys
from conformance.spec.features import FEATURES
from conformance.spec.neighbours import is_causal

Values = Callable[[Any], Iterable[Any]]
_AXES = ("input", "kernel", "stride", "dilation")


class Choice(NamedTuple):
    name: str
    values: Values
    # For a key that most cases leave alone: its plain value, and how often another is tried first.
    plain: Values | None = None
    chance: float = 1


def _any_of(*values: Any) -> Values:
    """A value that is listed twice comes first twice as often."""
    return lambda draft: draft.rng.shuffled(values)


def _just(value: Any) -> Values:
    return lambda draft: [value]


def _per_axis(name: str, *usual: int) -> Values:
    def values(draft: Any) -> Iterator[tuple[int, ...]]:
        rng, rank = draft.rng, draft.rank
        # A volume's kernel and stride are seldom long on every axis.
        short = [n for n in usual if n**rank <= 128]
        mixed = tuple(rng.choice(short) for _ in range(rank))
        first = mixed if not rng.randrange(3) else (rng.choice(short),) * rank
        if name == "stride" and not rng.randrange(12):
            first = draft.kernel
        yield first
        hinted = draft.hinted_axes(name, (1,) * rank if draft.is_least else first)
        yield from rng.shuffled(hinted) if len(hinted) > 2 * rank else hinted
        yield from ((n,) * rank for n in rng.shuffled(usual))
        yield from draft.hinted_axes(name, (1,) * rank)
        yield from rng.shuffled(list(itertools.product((1, 2, 3), repeat=rank)))[:6]

    return values


def _splits(draft: Any) -> list[Any]:
    """The spatial axes come first more often, as they have the halos."""
    axes = axes_for(draft.rank)
    single = [(axis,) for axis in (*axes, *axes[3:] * (4 - draft.rank))]
    pairs = draft.rng.shuffled(list(itertools.permutations(axes, 2)))
    return [*draft.rng.shuffled([*single, *pairs[:2]]), *pairs, None]


def _devices(draft: Any) -> list[Any]:
    if not draft.split:
        return [None]
    usual = [(2, 2)] if len(draft.split) > 1 else draft.rng.shuffled([(2,), (3,), (4,)])
    return [*usual, *(parts for parts in draft.hinted_axes("devices", usual[0]) if min(parts) > 1)]


def _paddings(draft: Any) -> Iterator[Any]:
    draw, reaches = draft.rng.choice, spans(draft)
    half = [(span // 2,) * 2 for span in reaches]
    explicit = [
        half,
        half,
        [(draw((0, 1, 1, 2, 3)),) * 2 for _ in reaches],
        [(draw((1, 1, 2)),) * 2] * draft.rank,
        [(span + draw((0, 1)),) * 2 for span in reaches],
        [draw(((0, 1), (1, 0), (2, 1), (1, 3), (0, 2))) for _ in reaches],
        [(draw((0, 1, 2, 4)), draw((0, 1, 2, 4))) for _ in reaches],
        [draw(((-1, 0), (-1, 1), (1, -1), (-2, -1))) for _ in reaches],
    ]
    names = ["valid", "same", *keys.PADDING_STYLES]
    if "causal_frames" in draft.hints.get("padding", ()):
        yield "causal_frames"
    if any(True in draft.hints.get(key, ()) for key in ("state", "final_state", "sequences")):
        yield "causal"
    yield from draft.rng.shuffled([*names, *map(tuple, explicit)])
    amounts = sorted({*draft.numbers("padding")})
    yield from (((0, 0),) * (draft.rank - 1) + ((n, n),) for n in amounts)
    yield from ((pair,) * draft.rank for pair in itertools.product([*amounts[:4], 0], repeat=2))
    for hint in draft.hints.get("padding", ()):
        if isinstance(hint, list) and len(hint) == draft.rank:
            pairs = tuple(tuple(n) if isinstance(n, list) else (n, n) for n in hint)
            if all(list(map(type, pair)) == [int, int] for pair in pairs):
                yield pairs


def _output_paddings(draft: Any) -> list[Any]:
    none = (0,) * draft.rank
    if not draft.transposed or draft.padding_name in SIZE_KEEPING:
        return [none]
    some = tuple(draft.rng.randrange(stride) for stride in draft.stride)
    usual = draft.rng.shuffled([none, tuple(stride - 1 for stride in draft.stride), some])
    return [*usual, *draft.hinted_axes("output_padding", none)]


def _inputs(draft: Any) -> Iterator[tuple[int, ...]]:
    """Sizes that give the wished windows, or else fewer, with and without positions left over."""
    rng, wished = draft.rng, draft.wished["input"]

    def with_windows(windows: tuple[int, ...]) -> list[tuple[int, ...]]:
        axes = list(zip(_least_input(draft, windows), draft.stride, strict=True))
        sizes = [tuple(size for size, _ in axes)]
        if not draft.transposed:
            sizes.append(tuple(size + rng.randrange(min(stride, 8)) for size, stride in axes))
            sizes.append(tuple(size + -size % stride * (stride < 64) for size, stride in axes))
        return list(rng.shuffled(sizes))

    # A split axis most often holds whole parts, which are short enough for the seams to count.
    for axis, parts in mesh(draft):
        if axis in SPATIAL:
            at, counts = spatial_index(axis), list(wished)
            counts[at] = parts * rng.choice((1, 1, 2, 2, 3, 5, 8))
            wished = tuple(counts)
    if draft.split and rng.randrange(3):
        yield _in_whole_parts(draft, _least_input(draft, wished))
    yield from with_windows(wished)
    few = tuple(min(count, rng.choice((1, 2, 3, 4, 6))) for count in wished)
    yield from draft.hinted_axes("input", _least_input(draft, few))
    for windows in few, *draft.hinted_axes("output", few), (1,) * draft.rank, (3,) * draft.rank:
        yield from with_windows(windows)
    yield from ((n + rng.choice((1, 3, 9)),) * draft.rank for n in draft.numbers("first_sequence"))
    yield from ((n,) * draft.rank for n in (*rng.shuffled(range(1, 9)), *spans(draft)))


def _in_whole_parts(draft: Any, sizes: tuple[int, ...]) -> tuple[int, ...]:
    steps = {spatial_index(a) % draft.rank: n for a, n in mesh(draft) if a in SPATIAL}
    return tuple(size + -size % steps.get(axis, 1) for axis, size in enumerate(sizes))


def _least_input(draft: Any, windows: tuple[int, ...]) -> tuple[int, ...]:
    """The least input with so many windows, or with a transposed output of at least that size."""
    name, sizes = draft.padding_name, []
    for axis, (count, stride, span) in enumerate(
        zip(windows, draft.stride, spans(draft), strict=True)
    ):
        padding = (
            named_padding(name, draft.transposed, 1, span, stride) if name else draft.padding[axis]
        )
        # A mode other than zeros needs something to copy.
        least = 1 if draft.padding_mode == "zeros" else max(padding) + 1
        if stride > 64:
            count = 1
        if draft.transposed:
            sizes.append(count + max(-((span - sum(padding) - 1) // stride), 0))
        else:
            sizes.append(max((count - 1) * stride + span - sum(padding), least))
    return tuple(sizes)


def _count(name: str, total: str = "") -> Values:
    """`total` is the feature that is this one times the groups."""

    def values(draft: Any) -> Iterator[int]:
        wished = draft.wished[name]
        if parts := dict(mesh(draft)).get(total or name):
            yield from [wished + -wished % parts] * bool(draft.rng.randrange(3))
        yield wished
        hinted = draft.numbers(name) + ([parts] if parts else [])
        if total:
            hinted += [n // draft.groups for n in draft.numbers(total) if n % draft.groups == 0]
        # A hint may be a number of which the size must be a multiple.
        multiples = [wished // n * n for n in hinted if 1 < n < wished]
        smaller = [wished >> shift for shift in range(1, wished.bit_length())]
        others = draft.rng.shuffled([*multiples, *multiples, *hinted, *smaller, 1, 2, 3, 4])
        least = 0 if name == "batch" else 1
        yield from sorted((n for n in others if n >= least), key=lambda n: max(n, wished))

    return values


def _batches(draft: Any) -> Iterator[int]:
    """The batch is the last size to be chosen, so it can make up a product that a scope names."""
    yield from _count("batch")(draft)
    for name in "elements", "multiplications", "unfolded":
        for product in (n for n in draft.hints.get(name, ()) if isinstance(n, int)):
            draft.values["batch"] = 1
            each = FEATURES[name].of(draft), draft.in_channels * math.prod(draft.input)
            yield from [product // max(part, 1) for part in each]
    yield 0


def _gradients(draft: Any) -> list[Any]:
    operands = _all_gradients(draft)[0]
    subsets = [s for n in range(len(operands)) for s in itertools.combinations(operands, n)]
    return list(draft.rng.shuffled(subsets))


def _all_gradients(draft: Any) -> list[Any]:
    return [(*OPERANDS[:2], *(role for role in DIFFERENTIABLE[2:] if getattr(draft, role)))]


def _separate_paddings(draft: Any) -> list[Any]:
    pads = tuple(draft.rng.choice(((1, 1), (0, 1), (2, 0), (1, 3))) for _ in draft.input)
    crops = tuple(draft.rng.choice(((-1, 0), (-1, 2), (1, -1))) for _ in draft.input)
    return list(draft.rng.shuffled([pads, crops] if min(draft.input) > 1 else [pads]))


def _sequences(draft: Any) -> list[Any]:
    if not is_causal(draft) or draft.input[0] < 2:
        return []
    size, draw = draft.input[0], draft.rng.randrange
    cuts = [[1], [size - 1], [size // 2], [draw(size), draw(size)], [2, 3, size - 2]]
    cuts = draft.rng.shuffled(cuts) + [[n] for n in draft.numbers("first_sequence")]
    ends = (sorted({0, size, *(n for n in one if 0 < n < size)}) for one in cuts)
    return [tuple(b - a for a, b in itertools.pairwise(one)) for one in ends]


def _can_keep_state(draft: Any) -> bool:
    return is_causal(draft) and draft.history > 0 and (not draft.sequences or draft.batch == 1)


def _activations(draft: Any) -> list[Any]:
    named = [name for name in ACTIVATIONS if name != "clamp"]
    hinted = [hint for hint in draft.hints.get("activation", ()) if isinstance(hint, dict)]
    hinted = [hint for hint in hinted if hint.keys() <= ACTIVATIONS.keys()]
    return list(draft.rng.shuffled([*named, {"clamp": [-1, 2]}, {"leaky_relu": 0.2}, *hinted]))


def _kernel_layouts(draft: Any) -> list[Any]:
    orders = ["OI*", "*IO", "*IO", "O*I", "O*I", draft.rng.choice(("*OI", "IO*", "I*O"))]
    orders += ["*IM"] * (draft.depthwise and not draft.transposed)
    spatial = spatial_letters(draft.rank)
    hinted = [hint for hint in draft.hints.get("kernel_layout", ()) if isinstance(hint, str)]
    return [order.replace("*", spatial) for order in draft.rng.shuffled(orders)] + hinted


def _dense(draft: Any) -> list[Any]:
    return [dict.fromkeys(("input", "kernel", "cotangent"), "contiguous")]


def _views(draft: Any) -> Iterator[Any]:
    (dense,), kinds, rng = _dense(draft), get_args(keys.Memory), draft.rng
    further = {"bias": "bias", "residual": "residual", "state": "state", "norm": "batch_norm"}
    roles = [*dense, *(role for role, key in further.items() if getattr(draft, key))]
    roles += ["final_cotangent"] * draft.final_state
    single = [{role: view} for role in roles for view in kinds[1:]]
    mixed = [{role: rng.choice(kinds) for role in roles} for _ in range(len(single) // 2)]
    alike = [dict.fromkeys(roles, view) for view in kinds[1:]]
    hinted = [hint for hint in draft.hints.get("memory", ()) if isinstance(hint, dict)]
    hinted = [hint for hint in hinted if all(view in kinds for view in hint.values())]
    for views in *rng.shuffled(single + mixed), *alike, *hinted:
        if views.get("norm") != "broadcast":
            yield dense | views


def _usual_checks(draft: Any) -> list[Any]:
    return [default_checks(draft.wrt, draft.state)]


def _checks(draft: Any) -> Iterator[Any]:
    """The usual ones with one or two more."""
    further = [check for check in REGISTRY.values() if check.label and not check.neighbour]
    further = [check for check in further if check.allows_neighbours or not draft.neighbours]
    names = [check.name for check in further if check is not REUSE and check.applies(draft.wrt)]
    names = draft.rng.shuffled(names)
    sets = [names[n : n + 2] for n in range(0, len(names), 2)]
    if "state" not in draft.pinned and _can_keep_state(draft):
        sets += [["final_state"], *[["streaming"]] * (not draft.sequences)]
    sets.append([REUSE.name])
    (usual,) = _usual_checks(draft)
    yield from (applicable([*usual, *more], draft.wrt) for more in draft.rng.shuffled(sets))
    hinted = [hint for hint in draft.hints.get("checks", ()) if isinstance(hint, str)]
    named = [*usual, *hinted], hinted, *zip(hinted)
    yield from filter(None, (applicable(names, draft.wrt) for names in named if hinted))


def _predecessors(draft: Any) -> list[Any]:
    """A call that differs in one key, as when a cache's key lacks that one."""
    changes: list[tuple[str, Any]] = [(key, [n + 1 for n in getattr(draft, key)]) for key in _AXES]
    changes += [(key, 1) for key in ("stride", "dilation") if max(getattr(draft, key)) > 1]
    changes += [(k, getattr(draft, k) + draft.groups) for k in ("in_channels", "out_channels")]
    changes += [("batch", draft.batch + 1), ("dtype", "float64"), ("padding", "full"), ("seed", 1)]
    changes += [("bias", not draft.bias), ("op", "conv" if draft.transposed else "conv_transpose")]
    changes += [("layout", "native" if draft.layout == "channels_last" else "channels_last")]
    changes += [("memory", {"input": "offset" if draft.memory["input"] == "sliced" else "sliced"})]
    changes += [("wrt", ["kernel"] if draft.wrt == ("input",) else ["input"])]
    changes += [("groups", 1)] * (1 < draft.groups < 8)
    changes += [("padding_mode", "zeros")] * (draft.padding_mode != "zeros")
    changes += [("output_padding", 0)] * any(draft.output_padding)
    return [[{key: value}] for key, value in draft.rng.shuffled(changes)]


def _rare(name: str, chance: float, values: Values | None = None, plain: Any = None) -> Choice:
    """By default the values are the feature's words, of which the first is the plain one."""
    words: Sequence[Any] = FEATURES[name].words
    if values is None:
        values, plain = _any_of(*words[1:]), None if words[0] == "none" else words[0]
    return Choice(name, values, plain if callable(plain) else _just(plain), chance)


# Each key may depend on those above it.
CHOICES = [
    Choice("rank", _any_of(1, 2, 2, 2, 3)),
    Choice("op", _any_of("conv", "conv", "conv", "conv_transpose")),
    Choice("split", _splits),
    Choice("devices", _devices),
    _rare("padding_mode", 0.15),
    Choice("kernel", _per_axis("kernel", 1, 1, 2, 3, 3, 3, 4, 5, 5, 7, 9, 11, 31)),
    Choice("stride", _per_axis("stride", 1, 1, 1, 1, 2, 2, 2, 3, 4)),
    Choice("dilation", _per_axis("dilation", 1, 1, 1, 1, 1, 1, 2, 2, 3, 4)),
    Choice("padding", _paddings),
    Choice("output_padding", _output_paddings),
    Choice("input", _inputs),
    _rare("separate_padding", 0.05, _separate_paddings),
    Choice("groups", _count("groups")),
    Choice("in_channels_per_group", _count("in_channels_per_group", "in_channels")),
    Choice("out_channels_per_group", _count("out_channels_per_group", "out_channels")),
    Choice("batch", _batches),
    _rare("sequences", 0.3, _sequences),
    _rare("state", 0.4, lambda draft: [True] * _can_keep_state(draft), False),
    _rare("batch_norm", 0.05),
    _rare("activation", 0.1, _activations),
    _rare("residual", 0.06),
    Choice("bias", _any_of(False, True)),
    _rare("wrt", 0.12, _gradients, _all_gradients),
    Choice("dtype", _any_of(DEFAULT_DTYPE, DEFAULT_DTYPE, *DTYPES)),
    _rare("autocast", 0.1),
    Choice("layout", _any_of("native", "channels_first", "channels_last", "channels_last")),
    _rare("kernel_layout", 0.3, _kernel_layouts, "native"),
    _rare("checks", 0.25, _checks, _usual_checks),
    _rare("memory", 0.3, _views, _dense),
    _rare("magnitude", 0.03, _any_of({}, {"kernel": -3})),
    _rare("after", 0.06, _predecessors, []),
    _rare("data", 0, _any_of(*zip((*DATA_KINDS, "literal"))), RANDOM_KINDS),
    _rare("cotangent", 0),
    _rare("expect", 0),
]
