"""Reads XLA's HLO, with its cuDNN calls, and StableHLO in its short and its generic form."""

import re
from dataclasses import dataclass
from typing import Any

from conformance.importers.found import Unrepresentable
from conformance.model.dtypes import SPELLINGS
from conformance.model.geometry import span
from conformance.spec.problems import Problem
from conformance.spec.resolve import resolve

_SHAPE = r"([a-z]\w*)\[([\d,]*)\]"
_LAYOUT = r"[a-z]\w*\[[\d,]*\](?:\{([\d,]*))?"
# Of a cuDNN call's two operands and its result: which are the input, the kernel and the output.
_CUDNN = {"BackwardInput": (2, 1, 0), "BackwardFilter": (0, 2, 1)}
# An element type, and sizes.
Shape = tuple[str, list[int]]


@dataclass
class _Convolution:
    """The input, the kernel and the output; and the window's lists, which may be empty."""

    shapes: list[Shape]
    labels: list[str]
    stride: list[int]
    padding: list[int]
    lhs_dilation: list[int]
    rhs_dilation: list[int]


class Module:
    """In HLO an operand may be a bare name, whose shape an earlier line has given."""

    LINE = re.compile(
        rf"(?:stablehlo|mhlo)\.convolution|dim_labels=|%?([\w.-]+) = \(?{_SHAPE}(?=.*\w\()"
    )

    def __init__(self) -> None:
        self._shapes: dict[str, Shape] = {}
        self._layouts: dict[str, str] = {}

    def read(self, match: re.Match[str]) -> list[tuple[dict[str, Any], str]]:
        line = match.string
        if match[1]:
            self._shapes[match[1]] = match[2], _numbers(match[3])
            self._layouts[match[1]] = re.findall(_LAYOUT, line[match.start(2) :])[0]
        if "hlo.convolution" in line:
            return [(_keys(_stablehlo(line), line), "")]
        if "dim_labels=" not in line:
            return []
        note = "without its fused bias and activation" * ("BiasActivation" in line)
        return [(_keys(self._hlo(line), line), note)]

    def _hlo(self, line: str) -> _Convolution:
        # In its errors, XLA prints an instruction without its name.
        results = rf"{_SHAPE}\S*(?: [a-z]\w*\[\S*)*"
        call = re.search(rf"{results} (?:convolution|custom-call)\((.*?)\), \w+=", line)
        labels = re.search(r"dim_labels=(\w+?)_(\w+)->(\w+)", line)
        if not (call and labels):
            raise Unrepresentable("the instruction is not whole")
        shapes = [(dtype, _numbers(sizes)) for dtype, sizes in re.findall(_SHAPE, call[3])]
        names = [name.strip(" %") for name in call[3].split(",")]
        shapes = shapes or [self._shapes[name] for name in names[:2] if name in self._shapes]
        if len(shapes) < 2:
            raise Unrepresentable("the shapes of its operands are not given; paste their lines too")
        shapes[2:] = [(call[1], _numbers(call[2]))]
        order = next((o for name, o in _CUDNN.items() if f"$conv{name}" in line), (0, 1, 2))
        window = "".join(re.findall(r"window=\{(.*?)\}", line))
        lists = (
            _numbers("".join(re.findall(rf"\b{name}=(\S+)", window)))
            for name in ("stride", "pad", "lhs_dilate", "rhs_dilate")
        )
        operands = [self._layouts.get(name, "") for name in names[:2]]
        layouts = [*(re.findall(_LAYOUT, call[3])[:2] or operands), re.findall(_LAYOUT, call[0])[0]]
        stored = [
            _as_stored(shapes[n], letters, layouts[n])
            for n, letters in zip(order, labels.groups(), strict=True)
        ]
        return _Convolution([shape for shape, _ in stored], [names for _, names in stored], *lists)


def _as_stored(shape: Shape, labels: str, layout: str) -> tuple[Shape, str]:
    """With the axes in their order in memory. A layout lists the fastest axis first."""
    axes = _numbers(layout)[::-1]
    if sorted(axes) != list(range(len(labels))) or len(shape[1]) != len(labels):
        return shape, labels
    return (shape[0], [shape[1][n] for n in axes]), "".join(labels[n] for n in axes)


def _stablehlo(line: str) -> _Convolution:
    types = re.findall(r"tensor<((?:\d+x)+)([a-z]\w*)>", line.rpartition(": (")[2])
    labels = re.search(r"\[([bf\d, ]+)\]\s*x\s*\[([io\d, ]+)\]\s*->\s*\[([bf\d, ]+)\]", line)
    if len(types) != 3 or not labels:
        raise Unrepresentable("it needs its dimension numbers, and fixed sizes of plain types")
    value = r"(?:array<i64:([^>]*)>|dense<([^>]*)>|(\[[-\d, \[\]]*\]))"
    lists = (
        _numbers(" ".join(map("".join, re.findall(rf"\b(?:{names}) = {value}", line))))
        for names in ("stride|window_strides", "pad|padding", "lhs_dilat\\w+", "rhs_dilat\\w+")
    )
    shapes = [(dtype, _numbers(sizes)) for sizes, dtype in types]
    return _Convolution(shapes, [re.sub("[, ]", "", part) for part in labels.groups()], *lists)


def _numbers(text: str) -> list[int]:
    return list(map(int, re.findall(r"-?\d{1,12}", text)))


def _count(line: str, name: str) -> int:
    return int(next(iter(re.findall(rf"{name}_group_count ?= ?(\d{{1,12}})", line)), 1))


def _keys(found: _Convolution, line: str) -> dict[str, Any]:
    dtypes = {dtype for dtype, _ in found.shapes}
    if len(dtypes) != 1 or not dtypes <= SPELLINGS.keys():
        raise Unrepresentable(
            f"its types ({', '.join(sorted(dtypes))}) are not one floating-point type"
        )
    if _count(line, "batch") > 1:
        raise Unrepresentable(
            "it groups the batch, as the kernel gradient of a grouped convolution does"
        )
    axes = "0123456789"[: len(found.labels[0]) - 2]
    try:
        x, w, y = (
            dict(zip(names, s[1], strict=True))
            for names, s in zip(found.labels, found.shapes, strict=True)
        )
        keys = _geometry(found, [w[a] for a in axes]) | {"input": [x[a] for a in axes]}
        keys |= {"batch": x["b"], "in_channels": x["f"], "out_channels": w["o"]}
        keys |= {"groups": _count(line, "feature"), "dtype": SPELLINGS[dtypes.pop()]}
        fits = resolve(keys).conv.output == tuple(y[a] for a in axes)
    except (KeyError, ValueError, Problem) as error:
        cause = error if isinstance(error, Problem) else "its labels do not fit its shapes"
        raise Unrepresentable(str(cause)) from None
    if not fits:
        raise Unrepresentable("its window does not give the shape of its result")
    if x["f"] != w["i"] * keys["groups"]:
        raise Unrepresentable("its channels do not fit its groups, so its end may be cut off")
    layouts = {f"b{axes}f": "channels_last", f"bf{axes}": "channels_first"}
    keys["layout"] = layouts.get(found.labels[0], "native")
    if re.sub("[io]", "", found.labels[1]) == axes:
        letters = str.maketrans(f"io{axes}", "IO" + "DHW"[-len(axes) :])
        keys["kernel_layout"] = found.labels[1].translate(letters)
    return keys


def _geometry(found: _Convolution, kernel: list[int]) -> dict[str, Any]:
    """With a dilated input it is a transposed convolution, which crops where XLA pads."""

    def filled(values: list[int], count: int, default: int) -> list[int]:
        return values if len(values) > 1 else (values or [default]) * count

    rank = len(kernel)
    stride, spread, dilation = (
        filled(v, rank, 1) for v in (found.stride, found.lhs_dilation, found.rhs_dilation)
    )
    flat = filled(found.padding, 2 * rank, 0)
    padding = [flat[n : n + 2] for n in range(0, len(flat), 2)]
    keys = {
        "op": "conv",
        "kernel": kernel,
        "stride": stride,
        "dilation": dilation,
        "padding": padding,
    }
    if max(spread, default=1) == 1:
        return keys
    if max(stride) > 1:
        raise Unrepresentable("it has both a stride and a dilated input")
    reaches = (span(k, d) - 1 for k, d in zip(kernel, dilation, strict=True))
    crops = [[n - before, n - after] for n, (before, after) in zip(reaches, padding, strict=True)]
    # Frameworks crop both ends alike, and then add to the last.
    extra = [a - b if 0 < a - b < s else 0 for (a, b), s in zip(crops, spread, strict=True)]
    crops = [[a, b + more] for (a, b), more in zip(crops, extra, strict=True)]
    return keys | {
        "op": "conv_transpose",
        "stride": spread,
        "padding": crops,
        "output_padding": extra,
    }
