"""The values worth trying for the keys whose values depend on other keys.

Each function gets the case so far, and gives the plainest value first.
"""

import itertools
from collections.abc import Callable
from typing import Any, get_args

from conformance.checks.registry import REGISTRY, applicable, default_checks
from conformance.model.activations import ACTIVATIONS
from conformance.model.geometry import named_padding, spans
from conformance.model.layouts import spatial_letters
from conformance.model.roles import DIFFERENTIABLE, OPERANDS
from conformance.spec.keys import Memory, PaddingName
from conformance.spec.neighbours import is_causal

Candidates = Callable[[Any], list[Any]]
_MEMBERS = (1, 1, 2, 3, 4, 5, 8, 16, 17, 33)
# So many further checks go into one case.
_CHECKS_TOGETHER = 2
# So many candidates have a view drawn for each operand.
_MIXED_VIEWS = 6
_AXES = ("input", "kernel", "stride", "dilation")


def paddings(draft: Any) -> list[Any]:
    draw, reaches = draft.rng.choice, spans(draft)
    explicit = [
        [(span // 2,) * 2 for span in reaches],
        [(draw((0, 1, 2)),) * 2 for _ in reaches],
        [(span + draw((0, 1)),) * 2 for span in reaches],
        [draw(((0, 1), (1, 0), (2, 1), (1, 3))) for _ in reaches],
        [draw(((-1, 0), (-1, 1), (1, -1), (-2, -1))) for _ in reaches],
    ]
    amounts = sorted({*draft.numbers("padding")})[:4]
    explicit += [[pair] * draft.rank for pair in itertools.product(amounts, repeat=2)]
    for hint in draft.hints.get("padding", ()):
        if isinstance(hint, list) and len(hint) == draft.rank:
            pairs = [tuple(n) if isinstance(n, list) else (n, n) for n in hint]
            explicit += [pairs] * all(list(map(type, pair)) == [int, int] for pair in pairs)
    return ["valid", *get_args(PaddingName), "same", *map(tuple, explicit)]


def output_paddings(draft: Any) -> list[Any]:
    none = (0,) * draft.rank
    if not draft.transposed or draft.padding_name in ("same", "same_lower", "causal"):
        return [none]
    some = tuple(draft.rng.randrange(stride) for stride in draft.stride)
    return [none, tuple(stride - 1 for stride in draft.stride), some]


def inputs(draft: Any) -> list[Any]:
    """Sizes that give a few windows on each axis, with and without positions left over."""
    draw, rank = draft.rng.choice, draft.rank
    few = [tuple(draw((1, 2, 3, 3, 4, 5, 6)) for _ in range(rank)) for _ in range(4)]
    counts = [*few, (*few[0][1:], draw((16, 17, 19))), (draw((2, 3, 4)),) * rank, (1,) * rank]
    found = []
    for windows in counts + draft.hinted_axes("output", few[1]):
        exact = _fitting(draft, windows)
        found.append(exact)
        axes = list(zip(exact, draft.stride, strict=True))
        found.append(tuple(size + draft.rng.randrange(stride) for size, stride in axes))
        found.append(tuple(size + -size % stride for size, stride in axes))
    found += [(n + draw((1, 3, 9)),) * rank for n in draft.numbers("first_sequence")]
    return [*found, *draft.hinted_axes("input", found[0])]


def _fitting(draft: Any, windows: tuple[int, ...]) -> tuple[int, ...]:
    """The least input with so many windows, or with a transposed output of at least that size."""
    name, sizes = draft.padding_name, []
    for axis, (count, stride, span) in enumerate(
        zip(windows, draft.stride, spans(draft), strict=True)
    ):
        padded = sum(
            named_padding(name, draft.transposed, 1, span, stride) if name else draft.padding[axis]
        )
        if draft.transposed:
            sizes.append(count + max(-((span - padded - 1) // stride), 0))
        else:
            sizes.append(max((count - 1) * stride + span - padded, 1))
    return tuple(sizes)


def members(channels: str) -> Candidates:
    """The channels of one group."""

    def candidates(draft: Any) -> list[Any]:
        hinted = [n // draft.groups for n in draft.numbers(channels) if n % draft.groups == 0]
        return [*_MEMBERS, *filter(None, hinted)]

    return candidates


def gradients(draft: Any) -> list[Any]:
    operands = (*OPERANDS[:2], *(role for role in DIFFERENTIABLE[2:] if getattr(draft, role)))
    frozen = [tuple(role for role in operands if role != one) for one in OPERANDS]
    return list(dict.fromkeys([operands, *zip(operands), *frozen, ()]))


def separate_paddings(draft: Any) -> list[Any]:
    pads = tuple(draft.rng.choice(((1, 1), (0, 1), (2, 0), (1, 3))) for _ in draft.input)
    crops = tuple(draft.rng.choice(((-1, 0), (-1, 2), (1, -1))) for _ in draft.input)
    return [None, pads, *[crops] * (min(draft.input) > 1)]


def sequences(draft: Any) -> list[Any]:
    if not is_causal(draft) or draft.input[0] < 2:
        return [None]
    size, draw = draft.input[0], draft.rng.randrange
    cuts = [[1], [size - 1], [size // 2], [draw(size), draw(size)], [2, 3, size - 2]]
    cuts += [[n] for n in draft.numbers("first_sequence")]
    ends = (sorted({0, size, *(n for n in one if 0 < n < size)}) for one in cuts)
    return [None, *(tuple(b - a for a, b in itertools.pairwise(one)) for one in ends)]


def states(draft: Any) -> list[Any]:
    return [False, True] if _can_keep_state(draft) else [False]


def _can_keep_state(draft: Any) -> bool:
    return is_causal(draft) and draft.history > 0 and (not draft.sequences or draft.batch == 1)


def activations(draft: Any) -> list[Any]:
    named = [name for name in ACTIVATIONS if name != "clamp"]
    hinted = [hint for hint in draft.hints.get("activation", ()) if isinstance(hint, dict)]
    hinted = [hint for hint in hinted if hint.keys() <= ACTIVATIONS.keys()]
    return [None, *named, {"clamp": [-1, 2]}, {"leaky_relu": 0.2}, *hinted]


def kernel_layouts(draft: Any) -> list[Any]:
    orders = ["OI*", "*IO", "O*I"] + ["*IM"] * (draft.depthwise and not draft.transposed)
    return ["native", *(order.replace("*", spatial_letters(draft.rank)) for order in orders)]


def views(draft: Any) -> list[Any]:
    plain = dict.fromkeys(("input", "kernel", "cotangent"), "contiguous")
    roles = [*plain, *(role for role in ("bias", "residual", "state") if getattr(draft, role))]
    others = [{role: view} for role in roles for view in get_args(Memory)[1:]]
    others += [
        {role: draft.rng.choice(get_args(Memory)) for role in roles} for _ in range(_MIXED_VIEWS)
    ]
    others += [hint for hint in draft.hints.get("memory", ()) if _is_views(hint)]
    return [plain, *(plain | other for other in others)]


def _is_views(hint: Any) -> bool:
    return isinstance(hint, dict) and all(view in get_args(Memory) for view in hint.values())


def checks(draft: Any) -> list[Any]:
    further = [name for name, check in REGISTRY.items() if check.label and not check.neighbour]
    if draft.neighbours:
        further = [name for name in further if REGISTRY[name].allows_neighbours]
    sets = [further[n : n + _CHECKS_TOGETHER] for n in range(0, len(further), _CHECKS_TOGETHER)]
    if "state" not in draft.pinned and _can_keep_state(draft):
        sets += [["final_state"], *[["streaming"]] * (not draft.sequences)]
    usual = default_checks(draft.wrt, draft.state)
    return [applicable([*usual, *names], draft.wrt) for names in ([], *sets)]


def predecessors(draft: Any) -> list[Any]:
    """A call that differs in one key, as when a cache's key lacks that one."""
    larger = {key: [n + 1 for n in getattr(draft, key)] for key in _AXES}
    larger |= {key: getattr(draft, key) + draft.groups for key in ("in_channels", "out_channels")}
    changes = larger | {"batch": draft.batch + 1, "dtype": "float64", "padding": "full", "seed": 1}
    changes |= {"bias": not draft.bias, "op": "conv" if draft.transposed else "conv_transpose"}
    changes |= {"layout": "native" if draft.layout == "channels_last" else "channels_last"}
    changes |= {"memory": {"input": "offset" if draft.memory["input"] == "sliced" else "sliced"}}
    changes |= {"wrt": ["kernel"] if draft.wrt == ("input",) else ["input"]}
    changes |= {"groups": 1} if draft.groups > 1 else {}
    changes |= {"padding_mode": "zeros"} if draft.padding_mode != "zeros" else {}
    changes |= {"output_padding": 0} if any(draft.output_padding) else {}
    return [[], *([{key: value}] for key, value in changes.items())]
