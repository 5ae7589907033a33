"""Writes cases as a case file that a person would want to read."""

from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from conformance.spec.files.heading import FORMAT
from conformance.spec.identity import brief


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


class _Block(dict[str, Any]):
    pass


_Dumper.add_representer(
    _Block, lambda dumper, block: dumper.represent_mapping("tag:yaml.org,2002:map", block, False)
)


def entry(keys: Mapping[str, Any], **heading: Any) -> dict[str, Any]:
    """One case from its resolved keys, with defaults left out and equal axes written once."""
    short = brief(keys)
    if isinstance(short.get("padding"), list) and all(a == b for a, b in short["padding"]):
        short["padding"] = [before for before, _ in short["padding"]]
    for key in "kernel", "stride", "dilation", "output_padding", "padding":
        values = short.get(key)
        if isinstance(values, list) and all(type(v) is int and v == values[0] for v in values):
            short[key] = values[0]
    return {key: value for key, value in heading.items() if value} | short


def case_file(entries: Iterable[Mapping[str, Any]]) -> str:
    document = _Block(format=FORMAT, cases=[_Block(case) for case in entries])
    options: dict[str, Any] = {"default_flow_style": None, "allow_unicode": True, "width": 100}
    return str(yaml.dump(document, Dumper=_Dumper, sort_keys=False, **options))
