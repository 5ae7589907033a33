"""The pytest plugin's entry point.

It is loaded in every project that has this package installed, so it imports nothing of the rest
until a case file is met. It has no assertions for pytest to rewrite: PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import argparse
import json
import re
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from conformance.model.processors import PROCESSORS

if TYPE_CHECKING:
    from conformance.plugin.collection import Collection

_SUFFIXES = (".conv.yaml", ".conv.yml")
RUN_ID = pytest.StashKey[str]()
_COLLECTION = "conv-conformance-collection"
_RECORDER = "conv-conformance-recorder"


def _shard(text: str) -> str:
    match = re.fullmatch(r"([1-9][0-9]{0,3})/([1-9][0-9]{0,3})", text)
    if not match or int(match[1]) > int(match[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not I/N with I from 1 to N, such as 1/4")
    return text


def seconds(text: str) -> float:
    if not 0 < float(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1,000,000")
    return float(text)


# `conv-conformance run` offers each of these as --NAME, and pytest as --conv-NAME.
OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {
        "action": "append",
        "metavar": "B",
        "help": "a backend's name, file.py:Class or ./library.so; may be repeated (default: those "
        "of torch, tensorflow, tensorflow-onednn and jax that are installed)",
    },
    "processor": {
        "choices": list(PROCESSORS),
        "help": "run the backend on this ARM processor, under QEMU",
    },
    "report": {"metavar": "DIR", "help": "where results.jsonl goes (default: reports/latest)"},
    "full": {"action": "store_true", "help": "also run the cases tagged slow"},
    "large": {"action": "store_true", "help": "run the cases tagged large in place of the others"},
    "quick": {"action": "store_true", "help": "only the 150 cases that cover the most"},
    "timeout": {
        "type": seconds,
        "metavar": "S",
        "help": "seconds that one call of an adapter may take (default: 60)",
    },
    "config": {
        "metavar": "F",
        "help": "backends and known issues (default: conformance.yaml in the root directory)",
    },
    "shard": {"type": _shard, "metavar": "I/N", "help": "run the I-th of N parts, from 1"},
    "oracle": {
        "choices": ["auto", "full"],
        "help": "full takes a difference for every element, whatever it costs",
    },
    "baseline": {"metavar": "FILE", "help": "succeed only if what ran agrees with this file"},
    "write-baseline": {"metavar": "FILE", "help": "record in this file what did not pass"},
    "no-known-issues": {"action": "store_true", "help": "count known issues as failures"},
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conv-conformance", "convolution gradient conformance")
    for name, settings in OPTIONS.items():
        group.addoption(f"--conv-{name}", **settings)
    text = "the keys of a steered case, as its repeat line gives them"
    group.addoption("--conv-case", action="append", type=json.loads, metavar="JSON", help=text)


def pytest_configure(config: pytest.Config) -> None:
    config.stash[RUN_ID] = getattr(config, "workerinput", {}).get("conv_run") or uuid.uuid4().hex
    if is_case_file(str(junit := getattr(config.option, "xmlpath", None))):
        # pytest would write it at the end even of a run that stops here.
        config.option.xmlpath = None
        raise pytest.UsageError(f"--junitxml={junit} names a case file, which would be lost")
    config.pluginmanager.register(_Distribution(config))
    config.args[:] = [_located(given, config.invocation_params.dir) for given in config.args]


def _located(argument: str, here: Path) -> str:
    """Results call a bundled file cases/…, and that name selects it wherever it is installed."""
    file, colons, item = argument.partition("::")
    if not (file.startswith("cases/") and is_case(file)) or (here / file).exists():
        return argument
    from conformance.generation.bundled import BUNDLED

    bundled = BUNDLED / file.removeprefix("cases/")
    return f"{bundled}{colons}{item}" if bundled.exists() else argument


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not is_case_file(file_path.name):
        return None
    manager = parent.config.pluginmanager
    if not manager.has_plugin(_COLLECTION):
        from conformance.plugin.collection import Collection

        manager.register(Collection(parent.config), _COLLECTION)
    collection: Collection = manager.getplugin(_COLLECTION)
    return collection.file(file_path, parent)


def is_case(node_id: str) -> bool:
    return is_case_file(node_id.partition("::")[0])


def is_case_file(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def start_recording(config: pytest.Config) -> Any:
    """Only the controller writes results and sets the exit status."""
    if not config.pluginmanager.has_plugin(_RECORDER):
        from conformance.plugin.recorder import Recorder

        config.pluginmanager.register(Recorder(config), _RECORDER)
    return config.pluginmanager.getplugin(_RECORDER)


class _Distribution:
    """Under xdist the controller collects nothing, and learns of case files from its workers."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["conv_run"] = self._config.stash[RUN_ID]

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        if any(map(is_case, ids)):
            start_recording(self._config).announce()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if counts := getattr(node, "workeroutput", {}).get("conv_collected"):
            vars(start_recording(self._config).collected).update(counts)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        controller = not hasattr(self._config, "workerinput")
        if controller and report.failed and is_case(report.nodeid):
            start_recording(self._config).reject_input()
