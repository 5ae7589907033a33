"""The sequence for no scope, which is checked in: python -m conformance.generation.stored

A subject with no scope gets these cases, so a change to the generator moves none of them until that
command is run again. Where its interface lacks something, it gets the case without that.
"""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from conformance.config.offer import Offer
from conformance.generation.bundled import default_cases
from conformance.generation.sequence import Generator
from conformance.model.conv import NEIGHBOURS
from conformance.model.geometry import spans
from conformance.spec.case import Case
from conformance.spec.files import writer
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

# One case on each line, and an empty line where the default run ends.
FILE = Path(__file__).with_name("sequence.jsonl")
# How many cases are tried for each place. Nobody waits for this.
_EFFORT = 20
Keys = dict[str, Any]


@functools.cache
def _rounds() -> list[list[str]]:
    return [part.splitlines() for part in FILE.read_text(encoding="utf-8").split("\n\n")]


@functools.cache
def _case(line: str) -> Case:
    return resolve(json.loads(line))


def stored_rounds(offer: Offer) -> Iterator[Iterator[Case]]:
    for lines in _rounds():
        yield filter(None, (_fitted(_case(line), offer) for line in lines))


def _fitted(case: Case, offer: Offer) -> Case | None:
    """Simplifies one key at a time, which leaves what the case covers of the other keys."""
    while True:
        case = offer.adapted(case)
        if offer.is_made(case):
            return case
        if not (unmet := offer.generated.unmet(case)):
            case = resolve(_without(writer.entry(case.keys()), "after"))
            continue
        simpler = (_resolved(edit(case)) for entry in unmet for edit in _EDITS.get(entry.key, ()))
        nearer = (
            c for c in simpler if c and len(offer.generated.unmet(offer.adapted(c))) < len(unmet)
        )
        if not (found := next(nearer, None)):
            return None
        case = found


def _resolved(keys: Keys) -> Case | None:
    try:
        case = resolve(keys)
    except Problem:
        return None
    return None if case.may_be_refused else case


def _without(keys: Keys, *names: str) -> Keys:
    return {name: value for name, value in keys.items() if name not in names}


def _set(name: str, value: Callable[[Case], Any] = lambda case: None) -> Callable[[Case], Keys]:
    """An edit that gives a key another value, or else its default."""

    def edit(case: Case) -> Keys:
        keys = _without(writer.entry(case.keys()), name, "after")
        return keys if value(case) is None else keys | {name: value(case)}

    return edit


def _without_neighbour(name: str) -> Callable[[Case], Keys]:
    def edit(case: Case) -> Keys:
        keys = _set(name)(case)
        gone = {"batch_norm": "norm", "final_state": "final_cotangent"}.get(name, name)
        roles = (gone, "final_cotangent") if name == "state" else (gone,)
        checks = (name, "final_state", "streaming") if "state" in name else ()
        keys["memory"] = _without(keys.get("memory", {}), *roles)
        keys["wrt"] = [role for role in case.conv.wrt if role != name]
        return keys | {"checks": [check for check in case.checks if check not in checks]}

    return edit


def _undilated(case: Case) -> Keys:
    """With about as many windows."""
    conv = case.conv
    axes = zip(conv.input, conv.kernel, spans(conv), strict=True)
    sizes = [n if conv.transposed else max(n - span + k, 1) for n, k, span in axes]
    padding = conv.padding_name or [
        [min(n, k) for n in pair] for pair, k in zip(conv.padding, conv.kernel, strict=True)
    ]
    return _set("dilation")(case) | {"input": sizes, "padding": padding}


def _one_group(case: Case) -> Keys:
    conv = case.conv
    channels = {key: getattr(conv, key) // conv.groups for key in ("in_channels", "out_channels")}
    return _without(_set("groups")(case), "kernel_layout") | channels


def _named_padding(name: str) -> Callable[[Case], Keys]:
    return lambda case: _without(_set("padding", lambda _: name)(case), "output_padding")


_PADDINGS = [
    _set("padding", lambda case: [max(*amounts, 0) for amounts in case.conv.padding]),
    _named_padding("same"),
    _named_padding("valid"),
]
# By the key of an entry that a case does not meet, what may be done about that.
_EDITS: dict[str, list[Callable[[Case], Keys]]] = {
    **{name: [_without_neighbour(name)] for name in NEIGHBOURS},
    **{name: [_set(name)] for name in ("memory", "autocast", "padding_mode", "dtype")},
    "dilation": [_undilated, _set("dilation")],
    **dict.fromkeys(("padding", "symmetric_padding"), _PADDINGS),
    **{name: [_one_group] for name in ("groups", "grouped")},
    "layout": [_set("layout", lambda _: "channels_last"), _set("layout")],
    "bias": [_set("bias", lambda _: True)],
    "square_stride": [_set("stride", lambda case: min(case.conv.stride))],
    "wrt": [lambda case: _without(_set("wrt", lambda _: [])(case), "checks")],
    "terms": [_set("autocast")],
}


def main() -> None:
    offer = Offer(neighbours=NEIGHBOURS)
    rounds = Generator(offer, effort=_EFFORT).rounds(default_cases())
    parts = [
        "\n".join(
            json.dumps(writer.entry(case.keys()), separators=(",", ":")) for case in next(rounds)
        )
        for _ in range(2)
    ]
    FILE.write_text("\n\n".join(parts) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
