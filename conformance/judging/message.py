"""A result as the short report that a person reads."""

from collections.abc import Mapping
from typing import Any

from conformance.judging.records import ResultRecord
from conformance.judging.verdicts import BAD
from conformance.model.layouts import spatial_letters

_DATA = {"integers": "integer"}


def case_line(keys: Mapping[str, Any]) -> str:
    """Resolved keys in one line, as `conv 2, 3→4, 5×6, kernel 2×3, stride 2, valid, ...`."""

    def axes(key: str) -> str:
        return "×".join(map(str, keys[key] if len(set(keys[key])) > 1 else keys[key][:1]))

    parts = [
        f"{keys['op']} {keys['batch']}",
        f"{keys['in_channels']}→{keys['out_channels']}",
        "×".join(map(str, keys["input"])),
        "kernel " + "×".join(map(str, keys["kernel"])),
    ]
    for key, plain in ("stride", "1"), ("dilation", "1"), ("output_padding", "0"):
        if axes(key) != plain:
            parts.append(f"{key.replace('_', ' ')} {axes(key)}")
    if keys["groups"] != 1:
        parts.append(f"groups {keys['groups']}")
    padding = keys["padding"]
    if not isinstance(padding, str):
        padding = "padding " + "×".join(str(a) if a == b else f"({a},{b})" for a, b in padding)
    parts.append(padding)
    if keys["padding_mode"] != "zeros":
        parts.append(keys["padding_mode"])
    if keys["bias"]:
        parts.append("bias")
    spatial = spatial_letters(len(keys["input"]))
    letters = {"channels_first": f"NC{spatial}", "channels_last": f"N{spatial}C"}
    layouts = letters.get(keys["layout"], "native"), keys["kernel_layout"]
    if layouts != ("native", "native"):
        parts.append("/".join(layouts))
    parts += [f"{view} {role}" for role, view in keys["memory"].items() if view != "contiguous"]
    parts.append(keys["dtype"])
    if keys.get("autocast"):
        parts.append(f"autocast to {keys['autocast']}")
    parts += [f"{role} × 2^{power}" for role, power in keys.get("magnitude", {}).items() if power]
    for neighbour in keys.get("after", []):
        changes = " ".join(f"{key}={value}" for key, value in neighbour.items())
        parts.append(f"after {changes or 'the same'}")
    return ", ".join(parts)


def check_lines(result: ResultRecord, all_of_them: bool = False) -> list[str]:
    width = max(map(len, result.checks), default=0) + 2
    lines, previous = [], None
    for name, check in result.checks.items():
        if name in ("shape", "bounds") and check.verdict == "pass" and not all_of_them:
            continue
        detail = "(as above)" if check.detail and check.detail == previous else check.detail
        previous = check.detail
        first, *rest = detail.splitlines() or [""]
        known = " (known issue)" if check.known else ""
        lines.append(f"{name:<{width}}{check.verdict}{known}  {first}".rstrip())
        lines += [" " * width + line for line in [*rest, *filter(None, [check.diagnosis])]]
    return lines


def failure_message(result: ResultRecord) -> str:
    kinds = dict.fromkeys(c.data for c in result.checks.values() if c.verdict in BAD and c.data)
    data = " and ".join(_DATA.get(kind, kind) for kind in kinds)
    lines = [
        f"{result.file}:{result.line}  {result.name}  on {result.backend}",
        case_line(result.case) + (f", {data} data" if data else ""),
        "",
        *check_lines(result),
        "",
    ]
    if result.intermittent:
        lines.append("intermittent: it does not fail every time that the case is repeated")
    for issue in result.resembles:
        lines.append(f"this matches a known fault of the framework underneath: {issue}")
    if result.custom_rule:
        lines.append("the expected gradients follow the adapter's expected_gradients rule")
    lines += [f"call: {result.call}"] if result.call else []
    return "\n".join([*lines, f"repeat: {result.repeat}"])


def printable(text: str) -> str:
    """Without the control characters by which another's text could steer a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)
