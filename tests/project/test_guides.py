"""The commands in the guides print what the guides say. `…` stands for any text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from c_kernels import needs_cc
from harness import ORDINARY, ROOT, cli, needs, records, write_cases

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]
PAGES += [*ROOT.glob("docs/**/*.md"), *ROOT.glob("reports/*.md")]
_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page):
    return _BLOCK.findall((ROOT / page).read_text(encoding="utf-8"))


def write_files(page, folder):
    for _, text in blocks(page):
        if named := re.match(r"(?:#|//) (\S+\.\w+)\n", text):
            (folder / named[1]).write_text(text[named.end() :], encoding="utf-8")


def follow(page, folder, steps=slice(None)):
    write_files(page, folder)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    sessions = [text for kind, text in blocks(page) if kind == "console"][steps]
    assert sessions
    for step in re.split(r"^\$ ", "".join(sessions), flags=re.MULTILINE)[1:]:
        command, *lines = step.splitlines()
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=env,
            encoding="utf-8",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert lines or not done.returncode, done.stdout
        for line in lines:
            pattern = ".*".join(map(re.escape, line.split("…")))
            assert re.search(f"^{pattern}", done.stdout, re.MULTILINE), f"{line}\n{done.stdout}"


@needs("torch")
@pytest.mark.parametrize(
    "page",
    ["README.md", *(f"docs/guides/{name}.md" for name in ("own-kernel", "model", "nightly"))],
)
def test_a_guide_on_pytorch(page, tmp_path):
    follow(page, tmp_path)


@needs("torch")
def test_the_guide_to_ci(tmp_path):
    write_files("docs/guides/own-kernel.md", tmp_path)
    follow("docs/guides/ci.md", tmp_path)


@needs("torch")
@pytest.mark.slow
def test_repro_on_the_backend_of_the_guide_to_ci(tmp_path):
    for page in "own-kernel", "ci":
        write_files(f"docs/guides/{page}.md", tmp_path)
    done = cli("repro", "mine.conv.yaml", "--backend=mine", "--out=bug", cwd=tmp_path)
    assert "repro.py shows the fault" in done.output


@needs("torch", "tensorflow")
@pytest.mark.parametrize(
    "steps",
    [
        slice(1),
        pytest.param(slice(1, 2), marks=pytest.mark.slow),
        pytest.param(slice(2, None), marks=[pytest.mark.releases, pytest.mark.timeout(3600)]),
    ],
)
def test_the_guide_to_bug_reports(steps, tmp_path):
    follow("docs/guides/bug-reports.md", tmp_path, steps)


@needs("jax")
def test_the_guide_to_splits(tmp_path):
    follow("docs/guides/split.md", tmp_path)


@needs_cc
def test_the_guide_to_c(tmp_path):
    shutil.copy(ROOT / "examples/c/conv.c", tmp_path)
    follow("docs/guides/c-libraries.md", tmp_path)


@needs("torch", "triton")
def test_the_guide_to_triton(tmp_path):
    shutil.copy(ROOT / "examples/triton/causal.py", tmp_path)
    follow("docs/guides/triton.md", tmp_path)


@pytest.mark.releases
@pytest.mark.timeout(3600)
def test_the_guide_to_arm(tmp_path):
    follow("docs/guides/arm.md", tmp_path)


@needs("torch", "jax")
def test_the_adapters_of_the_reference(tmp_path):
    write_files("docs/adapters.md", tmp_path)
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY, "kernel": 1, "bias": True})
    backends = ["pointwise.py:Pointwise", "check_jax.py:Mine", "symmetric.py:Symmetric"]
    cli("run", "a.conv.yaml", *(f"--backend={name}" for name in backends), cwd=tmp_path)
    found = [(r["verdict"], r["custom_rule"]) for r in records(tmp_path / "reports/latest")]
    assert found == [("pass", False), ("pass", False), ("pass", True)]


def test_every_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}

    for page in PAGES:
        text = _BLOCK.sub("", page.read_text(encoding="utf-8"))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
