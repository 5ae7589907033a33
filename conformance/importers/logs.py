"""Finds the convolutions in pasted text, whatever a log or a terminal has put round them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from conformance.importers import benchdnn, hlo, miopen, miopen_test, onednn, torch_text
from conformance.importers.found import Found, Reader, Unrepresentable

_CHARACTERS = 10_000
# A terminal's control sequences, titles and character sets.
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])")
# Time stamps, quotation marks, tags such as [rank0]:, and Docker's and CTest's step numbers.
_PREFIXES = re.compile(
    r"(\s*((\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d\S*|[>#](?!\d)|\[[^\]]*\]:?|#\d+ [\d.]+|\d+:))*"
)
_COMMAND = re.compile(r"MIOpenDriver|benchdnn|test_\w*conv\dd|--(de)?conv\b|--dir=")
_OPEN_OPERATION = re.compile(
    r"(stablehlo|mhlo)\.convolution(?!.*->\s*tensor<)| (convolution|custom-call)\(.*,$"
)
# What is a convolution in some form that no reader takes.
_UNREAD = re.compile(
    r"(?i)\b(conv(olution)?_?(transpose)?_?[123]d(_?transpose)?|conv_general_dilated)\s*[(\[](?!.*\bself\b)"
    r"|cudnnConvolution\w+\(|ckProfiler \w*conv"
)


def read_log(lines: Iterable[str], size: Sequence[int] = ()) -> Iterator[Found]:
    """`size` is the input's, for layers that are printed without one."""
    # benchdnn is last, as a bare descriptor is enough for it.
    readers: list[Reader] = [
        onednn,
        miopen,
        miopen_test,
        hlo.Module(),
        torch_text.Text(size),
        benchdnn,
    ]
    for number, line in _joined(lines):
        commands = re.split("&&|; ", line) if _COMMAND.search(line) else [line]
        for command in commands:
            yield from _read_line(readers, command, f"line {number}")


def _joined(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each with the number of its last line."""
    pending, number = "", 0
    for number, line in enumerate(lines, start=1):
        line = _ESCAPES.sub("", line[:_CHARACTERS]).rstrip()
        if pending and (prefix := _PREFIXES.match(line)):
            line = f"{pending} {line[prefix.end() :]}"
        continued = (line.endswith("\\") and _COMMAND.search(line)) or _OPEN_OPERATION.search(line)
        pending = line.removesuffix("\\") if continued and len(line) < _CHARACTERS else ""
        if not pending:
            yield number, line
    yield number, pending


def _read_line(readers: list[Reader], line: str, where: str) -> Iterator[Found]:
    for reader in readers:
        if match := reader.LINE.search(line):
            try:
                for keys, note in reader.read(match):
                    yield Found(where, keys, note=note, from_onednn=reader is onednn)
            except Unrepresentable as reason:
                yield Found(where, problem=str(reason))
            return
    if _UNREAD.search(line):
        yield Found(where, problem="it names a convolution in a form that cannot be read")
