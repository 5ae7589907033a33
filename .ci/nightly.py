"""Runs the nightly matrix and reports it against the previous night. Arguments go to `run`."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

CONFIG = Path(__file__).with_name("nightly.yaml")
PINNED = ["torch", "tensorflow", "tensorflow-onednn", "jax", "keras-tensorflow"]
RAW, LATEST = Path("reports/latest/raw"), Path("reports/latest/nightly")
PREVIOUS = Path("reports/previous")


def conv_conformance(*arguments: object) -> int:
    return subprocess.run([sys.executable, "-m", "conformance", *map(str, arguments)]).returncode


def main(arguments: list[str]) -> int:
    # Each selection has a baseline of its own, so that a narrow run does not replace a wide one's.
    selection = hashlib.sha256(repr(arguments).encode()).hexdigest()[:8] if arguments else ""
    own = PREVIOUS / selection / "results.jsonl"
    if not any(argument.startswith("--backend") for argument in arguments):
        names = [*PINNED, *yaml.safe_load(CONFIG.read_bytes())["backends"]]
        arguments += [f"--backend={name}" for name in names]
    for folder in RAW, LATEST:
        (folder / "results.jsonl").unlink(missing_ok=True)
    # Its exit status counts old failures too. The report's is the one that matters.
    conv_conformance("run", "--config", CONFIG, "--report", RAW, *arguments)
    baseline = ["--baseline", own] if own.exists() else []
    status = conv_conformance("report", RAW, "--out", LATEST, *baseline)
    # As a baseline, a night with gaps would hide the regressions that fall into them.
    if (status != 2 or not baseline) and (LATEST / "results.jsonl").exists():
        own.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(LATEST / "results.jsonl", own)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
