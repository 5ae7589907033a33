"""Neither the values of a backend's `env` nor this machine's folders are published."""

import json
import os
from pathlib import Path

from harness import ORDINARY, TESTS, cli, python, write_cases

from conformance.triage.paths import without_absolute_paths

TOKEN = "hunter2-0123456789"
KERNEL = """import os
from reference import Reference

class Mine(Reference):
    def dw(self, *_):
        print("logging in with", os.environ["API_TOKEN"])
        raise RuntimeError(f"{os.environ['API_TOKEN']} is refused by {__file__}")
"""


def test_only_the_values_of_switches_are_published(tmp_path, repro):
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels/k.py").write_text(KERNEL)
    env = {
        "API_TOKEN": TOKEN,
        "PYTHONPATH": str(TESTS / "kernels/right"),
        "ONEDNN_MAX_CPU_ISA": "AVX2",
    }
    config = {"backends": {"mine": {"adapter": "my kernels/k.py:Mine", "env": env}}}
    (tmp_path / "conformance.yaml").write_text(json.dumps(config))
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY})
    console = cli("run", "a.conv.yaml", "--backend=mine", "--report=out", cwd=tmp_path).output
    console += cli("report", "out", "--out=out", cwd=tmp_path).output + repro("mine")
    files = [*tmp_path.glob("out/*"), *tmp_path.glob("repro/*")]
    assert [text for text in (console, *map(Path.read_text, files)) if TOKEN in text] == []
    assert "logging in with $API_TOKEN" in console
    assert "repro.py shows the fault" in console
    issue = (tmp_path / "repro/issue.md").read_text()
    assert "ONEDNN_MAX_CPU_ISA=AVX2" in issue
    assert not any(str(folder) in issue for folder in (tmp_path, TESTS.parent))
    assert python("repro/repro.py", cwd=tmp_path).returncode == 2
    assert python("repro/repro.py", cwd=tmp_path, env=os.environ | env).returncode == 1


def test_a_mistake_in_env_does_not_quote_it(tmp_path):
    (tmp_path / "conformance.yaml").write_text(f"backends: {{jax: {{env: {{A: {TOKEN}, B: []}}}}}}")
    done = cli("backends", cwd=tmp_path)
    assert (done.returncode, "env: expected" in done.stderr, TOKEN in done.stderr) == (
        2,
        True,
        False,
    )


def test_paths_go_and_what_only_looks_like_one_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kept = "NHWC/HWIO, (a)/usr, a /b/ c, https://example.org/usr/x, /* usr */"
    assert without_absolute_paths(kept) == kept
    text = rf"'{tmp_path}/k.py' in /usr/lib/x.so, C:\Users\a b\k.py and /my folder/k.py"
    shortened = without_absolute_paths(text, [Path("/my folder")])
    assert shortened == r"'./k.py' in …/x.so, …\k.py and …/k.py"
