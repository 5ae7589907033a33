"""What pytest's options come to for one run."""

import os
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pytest

from conformance.config.backend import Backend
from conformance.config.configuration import load_config
from conformance.config.known_issues import KnownIssue
from conformance.generation.bundled import BUNDLED
from conformance.plugin import RUN_ID
from conformance.report.baseline import Baseline, earlier_baseline, read_baseline
from conformance.running.backend_choice import choose_backends
from conformance.running.runner import DEFAULT_TIMEOUT, Settings
from conformance.running.shell import command_line
from conformance.running.trials.answers import Answers


@dataclass(frozen=True)
class Setup:
    backends: list[Backend]
    left_out: dict[str, str]
    issues: tuple[KnownIssue, ...]
    settings: Settings
    config_file: Path | None
    baseline: Baseline | None


@dataclass
class Collected:
    """What collection has found, for the summary. Under xdist it travels as a mapping."""

    files: int = 0
    dropped: int = 0
    slow: int = 0
    large: int = 0
    other_shards: int = 0
    # By backend, how many cases lay outside its scope; and the backends that were left with none.
    outside: dict[str, dict[str, int]] = field(default_factory=dict)
    empty_scopes: list[str] = field(default_factory=list)


def read_setup(config: pytest.Config) -> Setup:
    option = config.option
    loaded = load_config(
        option.conv_config and Path(option.conv_config), config.rootpath, option.conv_processor
    )
    backends, left_out = choose_backends(loaded, option.conv_backend or [])
    baseline = read_baseline(Path(option.conv_baseline)) if option.conv_baseline else None
    written = option.conv_write_baseline and earlier_baseline(Path(option.conv_write_baseline))
    settings = Settings(
        timeout=option.conv_timeout or DEFAULT_TIMEOUT,
        oracle_full=option.conv_oracle == "full",
        answers=Answers(scratch_folder(config) if len(backends) > 1 else None),
        listed_intermittent={
            case for one in (baseline, written) if one for case in one.listed_intermittent
        },
    )
    issues = () if option.conv_no_known_issues else loaded.known_issues
    return Setup(backends, left_out, issues, settings, loaded.path, baseline)


def scratch_folder(config: pytest.Config) -> Path:
    return Path(tempfile.gettempdir(), f"conv-conformance-{config.stash[RUN_ID]}")


def stable_name(path: Path, root: Path) -> str:
    """A file's name in node ids, results and commands: the same wherever we are installed."""
    if path.resolve().is_relative_to(BUNDLED):
        name = Path("cases", path.resolve().relative_to(BUNDLED))
        if root / name == path or not (root / name).exists():
            return name.as_posix()
    return _relative(path, root)


def _relative(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


class Place(NamedTuple):
    """How a command line selects one case on one backend."""

    file: str
    item: str
    tags: tuple[str, ...]
    # As JSON, the keys of a case that no file holds.
    keys: str = ""

    def __str__(self) -> str:
        start = os.curdir + os.sep if self.file.startswith(("-", "@")) else ""
        return f"{start}{self.file}::{self.item}"


def repeat_command(config: pytest.Config, setup: Setup, places: list[Place], backend: str) -> str:
    option, here = config.option, config.invocation_params.dir
    words = ["pytest", *map(str, places)]
    # Only in the = form is a path never taken for a test path, which would move pytest's root.
    named = re.fullmatch(r"[\w-]+", backend)
    words += ["--conv-backend", backend] if named else [f"--conv-backend={backend}"]
    words += [f"--conv-case={place.keys}" for place in places if place.keys]
    tags = {tag for place in places for tag in place.tags}
    words += ["--conv-full"] * ("slow" in tags)
    if option.conv_large:
        words.append("--conv-large")
    if option.conv_no_known_issues:
        words.append("--conv-no-known-issues")
    # Named even if it was found by itself, as a file elsewhere moves pytest's root away from it.
    words += [f"--conv-config={_relative(setup.config_file, here)}"] if setup.config_file else []
    for name in "processor", "timeout", "oracle":
        if value := getattr(option, f"conv_{name}"):
            words.append(f"--conv-{name}={value}")
    return command_line(words)
