"""Reads YAML into plain values that remember their lines. Nothing in a file is executed."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from conformance.errors import InputError
from conformance.spec import limits
from conformance.spec.problems import Located, Problem

_TAG = "tag:yaml.org,2002:"
_INTEGER = re.compile(r"[-+]?\d{1,30}", re.ASCII)
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_TUPLE = re.compile(r"(?:torch\.Size|TensorShape)?(\([-+\d\s.,()\[\]eE]*\))", re.ASCII)


def read_bytes(path: Path, shown: str, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{shown}: {error.strerror}") from None
    if len(content) > limit:
        raise InputError(f"{shown}: the file is over the limit of {limit >> 20} MiB")
    return content


def read_yaml(path: Path, text_keys: Collection[str], shown: str | None = None) -> Any:
    """Under `text_keys`, scalars stay as typed: `python: 3.10` is not 3.1."""
    shown = shown or str(path)
    content = read_bytes(path, shown, limits.FILE_BYTES)
    try:
        _measure(content)
        root = yaml.compose(content, yaml.CSafeLoader)
        return root and _Builder(text_keys).value(root, verbatim=False)
    except Problem as problem:
        raise InputError(f"{shown}:{problem.line}: {problem}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        if b"\t" in b"".join(content.splitlines()[line - 1 : line]):
            cause += " (YAML is indented with spaces, not tabs)"
        if "\N{NO-BREAK SPACE}".encode() in b"".join(content.splitlines()[max(line - 2, 0) : line]):
            cause += " (a no-break space, as pasted from a web page, is no space to YAML)"
        raise InputError(f"{shown}:{line}: invalid YAML: {cause}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise InputError(f"{shown}:{line}: {error.reason}; save the file as UTF-8 text") from None


def _measure(content: bytes) -> None:
    """Bound nesting and alias expansion on the event stream, before anything recurses."""
    total = 0
    anchors: dict[str | None, tuple[int, int]] = {}
    # For each open collection: its anchor, the total at its start, and its height so far.
    opened: list[list[Any]] = []
    for event in yaml.parse(content, yaml.CSafeLoader):
        height, line = 0, event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 16
            total += size
            anchors[event.anchor] = size, 0
        elif isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            opened.append([event.anchor, total, 1])
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, height = opened.pop()
            anchors[anchor] = total - start, height
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                text = f"*{event.anchor} names no finished anchor above it"
                raise Problem(text, line=line)
            size, height = anchors[event.anchor]
            total += size
        if height and opened:
            opened[-1][2] = max(opened[-1][2], height + 1)
        if len(opened) + height > limits.NESTING:
            text = f"nesting is over the limit of {limits.NESTING} levels"
            raise Problem(text, line=line)
        if total > limits.VALUES:
            text = f"with aliases expanded, the file is over the limit of {limits.VALUES:,} values"
            raise Problem(text, line=line)


class _Builder:
    def __init__(self, text_keys: Collection[str]) -> None:
        self.text_keys = text_keys

    def value(self, node: yaml.Node, verbatim: bool) -> Any:
        if not node.tag.startswith(_TAG) or "/" in node.tag or node.tag == _TAG + "binary":
            raise Problem(f"the tag {node.tag} is not allowed", line=node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, verbatim)
        if isinstance(node, yaml.SequenceNode):
            items = [self.value(item, verbatim) for item in node.value]
            return items if verbatim else _rejoined(items)
        text: str = node.value
        if node.tag == _TAG + "null":
            return None
        if verbatim:
            return text
        if node.tag == _TAG + "bool":
            return text.lower() in ("true", "yes", "on")
        return _scalar(text)

    def _mapping(self, node: yaml.MappingNode, verbatim: bool) -> Located:
        mapping, merged, last = Located(node.start_mark.line + 1), [], None
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                raise Problem("a key must be a plain word", line=line)
            value = self.value(value_node, verbatim or key in self.text_keys)
            if key_node.tag == _TAG + "merge":
                merged += value if isinstance(value, list) else [value]
            elif last and value is None and _is_open(mapping[last]) and node.flow_style:
                # In {kernel: (3, 5)}, YAML has taken "5)" for the next key.
                mapping[last] = _scalar(f"{mapping[last]},{key}")
            elif key in mapping:
                raise Problem(f"{key} is given twice; see line {mapping.lines[key]}", line=line)
            else:
                mapping.put(key, value, line)
                last = key
        for other in merged:
            if not isinstance(other, Located):
                raise Problem("<< merges mappings only", line=mapping.line)
            for key in other:
                if key not in mapping:
                    mapping.put(key, other[key], other.lines[key])
        return mapping


def _scalar(text: str) -> Any:
    """Decimal numbers only, so that 010 is ten and 1e-3 is a number; and Python's tuples."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if len(text) < 400 and _FLOAT.fullmatch(text):
        return float(text)
    if text == "None":
        return None
    match = _TUPLE.fullmatch(text)
    if match and text.count("(") + text.count("[") < limits.NESTING:
        listed = match[1].removeprefix("(").removesuffix(")") if text[0] != "(" else text
        try:
            return json.loads(re.sub(r",\s*]", "]", listed.replace("(", "[").replace(")", "]")))
        except ValueError:
            pass
    return text


def _is_open(value: object) -> bool:
    return isinstance(value, str) and len(value) < 200 and value.count("(") > value.count(")")


def _rejoined(items: list[Any]) -> list[Any]:
    """In [(1, 2), (3, 4)], YAML has split each tuple at its comma."""
    joined: list[Any] = []
    for item in items:
        if joined and _is_open(joined[-1]) and isinstance(item, str | int | float):
            joined[-1] = _scalar(f"{joined[-1]},{item}")
        else:
            joined.append(item)
    return joined
