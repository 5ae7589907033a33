"""Runs the nightly matrix and reports it against the nights before. Arguments go to `run`."""

import hashlib
import subprocess
import sys
from pathlib import Path

import yaml

CONFIG = Path(__file__).with_name("nightly.yaml")
PINNED = ["torch", "tensorflow", "tensorflow-onednn", "jax", "keras-tensorflow"]
PINNED += ["torch-split", "jax-split"]
RAW, LATEST = Path("reports/latest/raw"), Path("reports/latest/nightly")
HISTORY = Path("reports/history")


def conv_conformance(*arguments: object) -> int:
    return subprocess.run([sys.executable, "-m", "conformance", *map(str, arguments)]).returncode


def main(arguments: list[str]) -> int:
    # Each selection has a history of its own, or a narrow run would lack a wide one's backends.
    selection = hashlib.sha256(repr(arguments).encode()).hexdigest()[:8] if arguments else ""
    if not any(argument.startswith("--backend") for argument in arguments):
        names = [*PINNED, *yaml.safe_load(CONFIG.read_bytes())["backends"]]
        arguments += [f"--backend={name}" for name in names]
    for folder in RAW, LATEST:
        (folder / "results.jsonl").unlink(missing_ok=True)
    # Its exit status counts old failures too. The report's is the one that matters.
    conv_conformance("run", "--config", CONFIG, "--report", RAW, *arguments)
    return conv_conformance("report", RAW, "--out", LATEST, "--history", HISTORY / selection)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
