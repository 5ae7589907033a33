"""Writes a bug report for each known issue that has none upstream: python reports/unfiled.py [ID…]

It needs each witness's backend. A folder with no case file holds a script written by hand, which
is only run and quoted.
"""

import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from conformance.errors import InputError
from conformance.running.machine import this_machine
from conformance.spec.known_issues import Record, built_in_records
from conformance.triage.bench import Bench
from conformance.triage.repro import write_folder
from conformance.triage.shrink import INTERMITTENT_RUNS, Shrinker, provoke, symptoms

FOLDER = Path(__file__).with_name("unfiled")


def from_witness(record: Record, out: Path) -> str:
    bench = Bench.create(None, None)
    with bench.start(bench.config.backend(record.witness_backend), known_issues=False) as runner:
        trial = provoke(runner, record.witness, INTERMITTENT_RUNS if record.intermittent else 1)
        if not symptoms(trial):
            raise InputError("its witness does not fail here")
        shrinker = Shrinker(runner, trial, symptoms(trial)[0], record.intermittent)
        write_folder(bench, runner, shrinker, out, compare=False)
    return (out / "issue.md").read_text(encoding="utf-8").partition("\n\n")[2]


def from_script(record: Record, script: Path) -> str:
    program, language = (sys.executable, "python") if script.suffix == ".py" else ("node", "js")
    done = subprocess.run([program, script], capture_output=True, text=True, timeout=600)
    if done.returncode != 1 or not done.stdout:
        raise InputError(f"{script.name} does not show the fault: {done.stderr[-200:]}")
    version = subprocess.check_output([program, "--version"], text=True).strip()
    runtime, machine = version.replace("v", "Node "), this_machine()
    return (
        "## To reproduce\n\nThe script exits 1 while the fault is there, and 0 once it is gone.\n\n"
        f"```{language}\n{script.read_text(encoding='utf-8')}```\n\n"
        f"It printed:\n\n```\n{done.stdout}```\n\n"
        f"## Environment\n\n`{record.versions[0]}`, {runtime}, {machine.os}, {machine.processor}\n"
    )


def write(record: Record) -> None:
    out = FOLDER / record.id
    script = next(out.glob("repro.*"), None)
    if script and not (out / "case.conv.yaml").exists():
        body = from_script(record, script)
    else:
        body = from_witness(record, out)
    body = body.replace(f"{sysconfig.get_path('purelib')}/", "").replace(f"{out}/", "")
    # A long line is cut short, sometimes inside a path.
    body = re.sub(rf"{re.escape(str(FOLDER))}\S*", "…", body).replace(f"{FOLDER.parents[1]}/", "")
    text = f"# {record.title}\n\n{record.description}\n\n{body}"
    (out / "issue.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for record in built_in_records():
        if not record.url and record.id in (sys.argv[1:] or [record.id]):
            try:
                write(record)
            except InputError as error:
                print(f"{record.id} is left as it was: {error}", file=sys.stderr)
