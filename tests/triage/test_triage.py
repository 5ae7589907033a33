"""repro, pinned environments and bisect, on planted faults and a package index of our own."""

import json
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from harness import BUILT_IN, ORDINARY, REFERENCE, cli, planted, python, write_cases
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from packaging.version import Version

from conformance.generation.bundled import load
from conformance.running.processes.environments import CannotStart, interpreter
from conformance.triage.bisect import releases_between, search

LARGE = {"batch": 3, "in_channels": 12, "out_channels": 10, "input": [13, 11], "kernel": [3, 2]}
LARGE |= {"stride": 2, "dilation": [2, 1], "padding": "same", "bias": True, "layout": "NHWC"}
HOSTILE = "\"\"\" ''' ``` <img src=x onerror=alert(1)> $(touch pwned) [a](b)\nimport os"
SCALED = """
import scale
from conformance import Adapter
class Scaled(Adapter):
    def forward(self, conv, x, w, b):
        return x * w * scale.FACTOR
"""


def repro(folder, adapter, *flags, **keys):
    write_cases(folder / "a.conv.yaml", {"name": "a", **LARGE, **keys})
    done = cli("repro", "a.conv.yaml", "--backend", adapter, "--out", "out", *flags, cwd=folder)
    assert "Traceback" not in done.output
    return done


@pytest.fixture(autouse=True)
def no_frameworks_to_compare_with(tmp_path):
    """They would add half a minute to each test."""
    names = ["torch", "tensorflow", "tensorflow-onednn"]
    backends = {name: {"modules": ["absent"]} for name in names}
    backends["jax"] = {"adapter": REFERENCE, "modules": []}
    (tmp_path / "conformance.yaml").write_text(json.dumps({"backends": backends}))


@pytest.mark.parametrize(
    "adapter", ["StridedTail", pytest.param("RareTail", marks=pytest.mark.slow), "CrashingTail"]
)
def test_repro_shrinks_to_what_the_fault_needs(tmp_path, adapter):
    done = repro(
        tmp_path, planted(adapter), name=HOSTILE.split("\n")[0], description=HOSTILE, source=HOSTILE
    )
    assert done.returncode == 1
    assert "repro.py shows the fault" in done.stdout
    (case,) = load(tmp_path / "out/case.conv.yaml").cases
    conv = case.conv
    assert (case.checks, conv.wrt) == (("grad_kernel",), ("kernel",))
    assert (conv.in_channels, conv.out_channels, conv.batch, conv.stride) == (5, 1, 1, (2,))
    assert (conv.input, conv.kernel, case.bias, case.origin.description) == (
        (1,),
        (1,),
        False,
        HOSTILE,
    )
    assert cli("run", "out", "--backend", planted(adapter), cwd=tmp_path).returncode == 1
    page = MarkdownIt("commonmark").enable("table").render((tmp_path / "out/issue.md").read_text())
    assert "<img" not in page
    assert 'href="b"' not in page
    assert "<td>jax</td>" in page
    assert not list(tmp_path.rglob("pwned"))


def test_the_script_exits_0_once_the_fault_is_gone(tmp_path):
    repro(tmp_path, planted("StridedTail"))
    done = python("out/repro.py", cwd=tmp_path)
    assert (done.returncode, "first wrong at [[" in done.stdout) == (1, True)
    (tmp_path / "fixed").touch()
    assert python("out/repro.py", cwd=tmp_path).returncode == 0


@pytest.mark.slow
def test_with_no_file_repro_takes_the_bundled_cases(tmp_path):
    done = cli("repro", "--backend", planted("StridedTail"), "-k", "unreached", cwd=tmp_path)
    assert (done.returncode, "repro.py shows the fault" in done.stdout) == (1, True)
    assert load(tmp_path / "repro/case.conv.yaml").cases[0].origin.description == ""


@pytest.mark.slow
def test_repro_shrinks_through_hangs_within_its_budget(tmp_path):
    done = repro(tmp_path, planted("HangingTail"), "--timeout=0.5", "--minutes=0.04")
    assert "ran out" in done.stdout
    assert "repro.py shows the fault" in done.stdout
    assert load(tmp_path / "out/case.conv.yaml").cases[0].conv.in_channels < 12


def test_repro_says_what_it_checked_when_nothing_fails(tmp_path):
    done = repro(tmp_path, REFERENCE)
    assert (done.returncode, (tmp_path / "out").exists()) == (0, False)
    assert "conforms" in done.stdout
    assert "grad_input, grad_kernel, grad_bias" in done.stdout
    assert repro(tmp_path, planted("Nothing")).returncode == 2


@pytest.mark.parametrize(
    "reported",
    [
        {"backend": planted("ByBatch")},
        {"backend": "torch", "versions": "something-else==1.0"},
        {"backend": "torch", "versions": ["torch @ file:///somewhere/torch.whl"]},
        {"backend": "torch", "versions": "torch==1.0", "python": "/bin/sh"},
    ],
)
def test_a_case_file_cannot_choose_code_to_run(tmp_path, reported):
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", **ORDINARY, "reported": reported})
    done = cli("repro", "a.conv.yaml", cwd=tmp_path)
    assert (done.returncode, done.stderr.startswith("error: a.conv.yaml:1: ")) == (2, True)


@given(st.lists(st.booleans(), max_size=12), st.integers(0, 12), st.booleans())
def test_search_ends_at_the_nearest_usable_neighbours(installs, change, oldest_is_bad):
    installs = [True, *installs, True]
    change = 1 + change % (len(installs) - 1)

    def is_bad(version):
        return (version.major < change) == oldest_is_bad if installs[version.major] else None

    before, skipped, after = search(
        [Version(str(n)) for n in range(len(installs))], is_bad, oldest_is_bad
    )
    assert before.major < change <= after.major
    assert not any(installs[version.major] for version in skipped)
    assert len(skipped) == after.major - before.major - 1


def wheel(folder, name, version, files, requires=""):
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
        archive.writestr(
            f"{info}/METADATA",
            f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}",
        )
        archive.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr(f"{info}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Releases 1 to 7 of `scale`: 3 to 5 are wrong, 4 does not install. NumPy is the host's."""
    wheels, numpy = tmp_path / "wheels", tmp_path / "numpy-only"
    wheels.mkdir()
    numpy.mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        if "info" not in folder.name:
            (numpy / folder.name).symlink_to(folder)
    wheel(wheels, "numpy", "9", {"numpy.pth": str(numpy)})
    for n in range(1, 8):
        requires = "Requires-Dist: not-on-any-index\n" * (n == 4)
        wheel(wheels, "scale", n, {"scale.py": f"FACTOR = {1 + (3 <= n <= 5)}"}, requires)
    (tmp_path / "uv.toml").write_text(
        f"no-index = true\nfind-links = [{json.dumps(str(wheels))}]\n"
    )
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("CONV_CONFORMANCE_CACHE", str(tmp_path / "cache"))
    return wheels


def test_a_job_for_the_newest_release_says_so_when_it_would_get_an_older_one(index):
    newest = replace(BUILT_IN.backend(REFERENCE), requires=("scale",), not_older_than="scale")
    assert interpreter(newest)
    with pytest.raises(CannotStart, match="would test scale 6, which is older than scale 7"):
        interpreter(replace(newest, requires=("scale<7",)))


def test_environments(index, tmp_path):
    def backend(*requires):
        return replace(BUILT_IN.backend(REFERENCE), requires=requires)

    def run(python, code):
        return subprocess.run([python, "-I", "-c", code], capture_output=True, text=True).stdout

    with ThreadPoolExecutor(3) as pool:
        (pinned,) = set(pool.map(interpreter, [backend("scale==3")] * 3))
    code = "import scale, importlib.util as u; print(scale.FACTOR, u.find_spec('pytest'))"
    assert run(pinned, code) == "2 None\n"
    with pytest.raises(CannotStart, match="not-on-any-index"):
        interpreter(backend("scale==4"))
    assert len([p for p in (tmp_path / "cache/environments").iterdir() if p.is_dir()]) == 1
    assert run(interpreter(backend("scale")), code) == "1 None\n"
    wheel(index, "scale", 8, {"scale.py": "FACTOR = 8"})
    assert run(interpreter(backend("scale")), code) == "8 None\n"


@pytest.mark.parametrize(
    ("good", "bad", "status", "text"),
    [
        (1, 5, 0, "broke in scale 3: 2 is the last good release"),
        (7, 3, 0, "was fixed in scale 6: 5 is the last bad release"),
        (1, 7, 2, "scale 7 is given as bad, but nothing fails"),
        (3, 5, 2, "scale 3 is given as good"),
    ],
)
def test_bisect(index, tmp_path, good, bad, status, text):
    (tmp_path / "scaled.py").write_text(SCALED)
    write_cases(tmp_path / "a.conv.yaml", {"name": "a", "input": [3], "kernel": 1})
    flags = ["--backend=scaled.py:Scaled", "--package=scale", f"--good={good}", f"--bad={bad}"]
    done = cli("bisect", "a.conv.yaml", *flags, cwd=tmp_path)
    assert (done.returncode, text in done.output) == (status, True), done.output


def test_a_shrunk_case_keeps_the_release_that_its_report_names(index, tmp_path):
    (tmp_path / "scaled.py").write_text(SCALED)
    config = json.loads((tmp_path / "conformance.yaml").read_text())
    config["backends"]["scaled"] = {"adapter": "scaled.py:Scaled", "packages": ["scale"]}
    (tmp_path / "conformance.yaml").write_text(json.dumps(config))
    reported = {"backend": "scaled", "versions": "scale==3"}
    write_cases(
        tmp_path / "a.conv.yaml", {"name": "a", "input": [3], "kernel": 1, "reported": reported}
    )
    assert "repro.py shows the fault" in cli("repro", "a.conv.yaml", cwd=tmp_path).stdout
    origin = load(tmp_path / "repro/case.conv.yaml").cases[0].origin
    assert (origin.reported_backend, origin.reported_versions) == ("scaled", ("scale==3",))
    assert "conv-conformance repro case.conv.yaml" in (tmp_path / "repro/issue.md").read_text()
    typo = cli("bisect", "a.conv.yaml", "--package=scael", "--good=1", cwd=tmp_path)
    assert "no version of scael (it has scale==3)" in typo.stderr


def test_the_users_own_uv_settings_neither_lose_a_file_nor_break_the_run(index, tmp_path):
    (tmp_path / "requirements.txt").write_text("mine")
    with (tmp_path / "uv.toml").open("a") as file:
        file.write(f"[pip]\noutput-file = {json.dumps(str(tmp_path / 'requirements.txt'))}\n")
        file.write("generate-hashes = true\nemit-index-url = true\nemit-find-links = true\n")
    for requirement in "scale", "scale==2":
        assert interpreter(replace(BUILT_IN.backend(REFERENCE), requires=(requirement,)))
    assert (tmp_path / "requirements.txt").read_text() == "mine"


def simple_index(folder, wheels, files):
    """`files` has the attributes of each file's link."""
    (folder / "scale").mkdir(parents=True)
    links = [f'<a href="{(wheels / n).as_uri()}" {more}>{n}</a>' for n, more in files.items()]
    (folder / "scale/index.html").write_text("\n".join(links))
    return folder.as_uri()


def test_bisect_sees_every_release_of_every_index(index, tmp_path):
    for version in "1.post1", "8":
        wheel(index, "scale", version, {"scale.py": "FACTOR = 1"})
    (index / "scale-3-py3-none-any.whl").rename(index / "scale-3-cp27-none-any.whl")
    files = {f"scale-{n}-py3-none-any.whl": "" for n in (1, "1.post1", 5, 8)}
    files |= {"scale-2-py3-none-any.whl": 'data-yanked=""', "scale-3-cp27-none-any.whl": ""}
    files |= {"scale-6-py3-none-any.whl": 'data-requires-python="&gt;=4"'}
    default = simple_index(tmp_path / "default", index, files)
    further = simple_index(tmp_path / "further", index, {"scale-7-py3-none-any.whl": ""})
    (tmp_path / "uv.toml").write_text(f"index-url = {json.dumps(default)}\n")
    backend = replace(BUILT_IN.backend(REFERENCE), index=further)
    found = releases_between(backend, "scale", Version("1"), Version("8"))
    assert list(map(str, found)) == ["1.post1", "2", "3", "5", "6", "7"]
