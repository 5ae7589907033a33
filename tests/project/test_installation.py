"""The package as others get it, and its manners in their projects."""

import ast
import os
import shlex
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest
from harness import REFERENCE, ROOT, python, records

HOST_FOLDERS = tuple(
    f"conformance.{name}"
    for name in ["oracle", "judging", "checks", "spec", "running", "report", "triage", "plugin"]
)
# Only the host rounds to a dtype that NumPy lacks.
FURTHER_IMPORTS = {
    "model/dtypes.py": ["ml_dtypes"],
    "torch/fla.py": ["triton"],
    "torch/exported.py": ["onnx", "onnxruntime"],
    "jax/libraries.py": ["equinox", "flax"],
    "jax/adapter.py": ["jaxlib"],
    "onnx/adapter.py": ["onnxruntime"],
    "onnx/variants.py": ["onnxruntime", "onnxscript"],
    "backends/tvm_adapter.py": ["ml_dtypes"],
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, so that builds leave nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source") / "repository"
    ignored = shutil.ignore_patterns(
        ".*", "node_modules", "*.egg-info", "__pycache__", "build", "reports"
    )
    shutil.copytree(ROOT, folder, ignore=ignored)
    for command in (
        "init -q",
        "add -A",
        "-c user.name=test -c user.email=test@localhost commit -qm all",
    ):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)
    return folder


def bare_environment(folder):
    """It sees the dependencies, but not the .pth file through which this checkout is installed."""
    venv.create(folder)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return folder / "bin"


def bundled_cases(interpreter, **options):
    code = "from conformance.generation.bundled import BUNDLED; print(BUNDLED)"
    return subprocess.check_output([interpreter, "-c", code], text=True, **options)


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_runs_the_bundled_cases(origin, source, tmp_path):
    target = f"git+file://{source}"
    if origin == "wheel":
        python("-m", "build", "-w", "-n", "-o", tmp_path, source, cwd=tmp_path, check=True)
        target = next(tmp_path.glob("*.whl"))
        names = zipfile.ZipFile(target).namelist()
        assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"conformance"}
        shipped = [*ROOT.glob("conformance/**/templates/*"), *ROOT.glob("conformance/**/*.py")]
        assert {str(path.relative_to(ROOT)) for path in shipped} <= set(names)
        beside = [*ROOT.glob("backends/**/*.*"), *ROOT.glob("cases/**/*.*")]
        beside = [path for path in beside if path.suffix != ".pyc"]
        assert {f"conformance/{path.relative_to(ROOT)}" for path in beside} <= set(names)
    scripts = bare_environment(tmp_path / "env")
    install = [
        scripts / "python",
        "-m",
        "pip",
        "install",
        "-qI",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*install, target], cwd=tmp_path, check=True)
    work = tmp_path / "work"
    work.mkdir()
    command = [
        scripts / "conv-conformance",
        "run",
        "--backend",
        REFERENCE,
        "-k",
        "reported and not layer",
    ]
    subprocess.run(command, cwd=work, check=True)
    results = records(work / "reports/latest")
    assert len(results) > 30
    assert "/env/" in bundled_cases(scripts / "python", cwd=work)
    assert all(result["file"].startswith("cases/reported/") for result in results)
    words = shlex.split(results[0]["repeat"])
    assert words[1].startswith("cases/reported/")
    subprocess.run([scripts / "python", "-m", *words], cwd=work, check=True)
    assert records(work / "reports/latest") == results[:1]


def test_an_uninstalled_checkout_works(source, tmp_path):
    interpreter = bare_environment(tmp_path / "env") / "python"
    command = [interpreter, "-m", "conformance", "run", "--backend", REFERENCE, "-k", "ordinary"]
    env = {**os.environ, "PYTHONPATH": str(source)}
    subprocess.run(command, cwd=tmp_path, env=env, check=True)
    assert str(source) in bundled_cases(interpreter, cwd=tmp_path, env=env)
    results = records(tmp_path / "reports/latest")
    again = [interpreter, "-m", *shlex.split(results[0]["repeat"]), f"--conv-report={tmp_path}"]
    subprocess.run(again, cwd=source, check=True)
    assert records(tmp_path) == results[:1]


@pytest.mark.parametrize("flags", [[], ["-n1"]])
def test_an_unrelated_project_notices_nothing(tmp_path, flags):
    (tmp_path / "test_data.yaml").write_text("cases: [")
    (tmp_path / "conformance.yaml").write_text("not: [ours")
    (tmp_path / "test_own.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert 'conformance.plugin' in sys.modules\n"
        "    assert not {'numpy', 'pydantic', 'yaml', 'conformance.spec'} & set(sys.modules)\n"
    )
    done = python("-m", "pytest", "-q", "-p", "no:hypothesispytest", *flags, cwd=tmp_path)
    assert (done.returncode, "conv" in done.output) == (0, False)
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize("folder", ["conformance/model", "conformance/worker", "backends"])
def test_worker_code_imports_only_the_standard_library_numpy_and_its_framework(folder):
    for path in (ROOT / folder).rglob("*.py"):
        allowed = {"conformance", "numpy", *sys.stdlib_module_names}
        allowed |= {path.stem.partition("_")[0], path.parent.name}
        allowed |= set(FURTHER_IMPORTS.get(f"{path.parent.name}/{path.name}", []))
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 8))):
            if isinstance(node, ast.Import):
                assert {alias.name.split(".")[0] for alias in node.names} <= allowed, path
            elif isinstance(node, ast.ImportFrom) and not node.level:
                assert node.module.split(".")[0] in allowed, path
                assert not node.module.startswith(HOST_FOLDERS), path
