"""Finds, or builds with uv, the interpreter in which a backend runs."""

import contextlib
import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement
from uv import find_uv_bin

from conformance.errors import InputError
from conformance.running.machine import cache_folder
from conformance.running.notices import notice
from conformance.spec.backend import PYTHON_VERSION, Backend

# The user's own uv settings choose the indexes, but must not change what we read.
_PLAIN_OUTPUT = [
    *(f"--no-{part}" for part in ("header", "annotate", "strip-extras", "generate-hashes")),
    *(f"--no-emit-{part}" for part in ("index-url", "find-links", "build-options")),
    *(f"--no-emit-{part}" for part in ("index-annotation", "marker-expression")),
    "--no-universal",
]
# The NumPy of a release's day may be older than this Python, and would then be compiled.
_NUMPY_WHEEL = "--only-binary=numpy"


class CannotStart(InputError):
    """A backend's interpreter, packages or adapter are not to be had."""

    def __init__(self, text: str, whole: str = "") -> None:
        super().__init__(text)
        # An installer's message before it was shortened.
        self.whole = whole or text


def own_environment(backend: Backend) -> bool:
    return bool(backend.requires or backend.python)


def missing(backend: Backend) -> str | None:
    """What to do about a framework that this interpreter lacks. Nothing is imported."""
    tops = (module.partition(".")[0] for module in backend.modules)
    if own_environment(backend) or all(map(importlib.util.find_spec, tops)):
        return None
    wanted = [Requirement(package) for package in backend.packages]
    names = [str(r).partition(";")[0] for r in wanted if not r.marker or r.marker.evaluate()]
    return f"not installed; get it with: {shlex.join(['pip', 'install', *names])}"


def built(backend: Backend) -> bool:
    """Whether the backend's environment is one that this package installs."""
    return bool(backend.requires or PYTHON_VERSION.fullmatch(backend.python or ""))


def interpreter(backend: Backend) -> str:
    if advice := missing(backend):
        raise CannotStart(advice)
    if not own_environment(backend):
        return sys.executable
    if built(backend):
        return str(_environment(backend))
    if found := shutil.which(backend.python or ""):
        return found
    raise CannotStart(f"python={backend.python}: there is no such interpreter")


def resolve(backend: Backend, requirements: Sequence[str], *flags: str) -> list[str]:
    """The exact releases that these requirements come to on the backend's index today."""
    command = ["pip", "compile", "-", *_PLAIN_OUTPUT, *flags]
    command += ["--python", backend.python or sys.executable, *_index_flags(backend)]
    # Without a file of our own, uv writes the one that the user's settings name.
    with tempfile.TemporaryDirectory() as folder:
        name = "pylock.toml" if "--format=pylock.toml" in flags else "requirements.txt"
        _uv([*command, f"--output-file={folder}/{name}"], "\n".join(requirements))
        return Path(folder, name).read_text(encoding="utf-8").splitlines()


def _environment(backend: Backend) -> Path:
    named = backend.requires or backend.packages
    # Old releases import pkg_resources without asking for it, as their Pythons always had it.
    wanted = [*named, "numpy", "setuptools<80"] if backend.python else [*named, "numpy"]
    pinned = bool(named) and all(map(_pinned, named))
    if not pinned:
        wanted = resolve(backend, wanted, "--refresh")
    python = backend.python or sys.executable
    identity = repr((sorted(wanted), python, _index_flags(backend)))
    folder = cache_folder() / "environments" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    executable = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that a build that was killed is never taken for a whole one.
    marker = folder / "requirements.txt"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if marker.exists() and executable.exists():
                return executable
            notice(f"installing {' '.join(named)} for {backend.name}")
            try:
                shutil.rmtree(folder, ignore_errors=True)
                _uv(["venv", "--no-project", "--python", python, str(folder)])
                install = ["pip", "install", "--python", str(executable), "--no-require-hashes"]
                install += _index_flags(backend)
                _uv([*install, "--", *(_of_their_day(backend, wanted) if pinned else wanted)])
                marker.write_text("\n".join(wanted), encoding="utf-8")
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    except OSError as error:
        raise CannotStart(f"cannot build an environment in {folder.parent}: {error}") from None
    return executable


def _of_their_day(backend: Backend, wanted: list[str]) -> list[str]:
    """Pinned releases with the dependencies of their own time, as later ones often break them."""
    with contextlib.suppress(CannotStart):
        pins = list(filter(_pinned, wanted))
        lock = tomllib.loads("\n".join(resolve(backend, pins, "--no-deps", "--format=pylock.toml")))
        wheels = [wheel for package in lock["packages"] for wheel in package.get("wheels", [])]
        if wheels and all("upload-time" in wheel for wheel in wheels):
            day = max(wheel["upload-time"] for wheel in wheels) + timedelta(days=1)
            return resolve(backend, wanted, _NUMPY_WHEEL, f"--exclude-newer={day.isoformat()}")
    return wanted


def _pinned(requirement: str) -> bool:
    specifiers = Requirement(requirement).specifier
    return any(s.operator in ("==", "===") and "*" not in s.version for s in specifiers)


def _index_flags(backend: Backend) -> list[str]:
    flags = []
    if backend.index:
        # Left to itself, uv looks no further than the first index that has the package.
        flags += [f"--index={backend.index}", "--index-strategy=unsafe-best-match"]
    if backend.prerelease:
        flags.append("--prerelease=allow")
    return flags


def _uv(arguments: list[str], given: str = "") -> str:
    # pyenv's shims hide the versions that are not active, so uv is shown their own folders.
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    path = [os.environ.get("PATH", ""), *map(str, sorted(pyenv.glob("versions/*/bin")))]
    done = subprocess.run(
        [find_uv_bin(), "--quiet", "--color=never", *arguments],
        input=given,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "PATH": os.pathsep.join(path)},
    )
    if done.returncode:
        cause = done.stderr.strip()
        cause = cause if len(cause) < 1500 else f"{cause[:700]}\n…\n{cause[-700:]}"
        raise CannotStart(f"could not be installed: {cause}", done.stderr)
    return done.stdout
