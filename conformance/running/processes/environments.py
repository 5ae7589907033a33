"""Finds, or builds with uv, the interpreter in which a backend runs."""

import contextlib
import hashlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from filelock import FileLock
from packaging.requirements import Requirement
from packaging.version import Version
from uv import find_uv_bin

from conformance.config.backend import PYTHON_VERSION, Backend
from conformance.config.requirements import package_name
from conformance.errors import InputError
from conformance.running.machine import cache_folder
from conformance.running.notices import notice
from conformance.running.processes import emulation
from conformance.running.shell import command_line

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
    return bool(backend.requires or backend.python or backend.processor)


def missing(backend: Backend) -> str | None:
    """What to do about a framework that this interpreter lacks. Nothing is imported."""
    if backend.processor:
        return emulation.lacking()
    if sys.platform in backend.not_on:
        return "not part of its framework's build for this system"
    tops = (module.partition(".")[0] for module in backend.modules)
    if own_environment(backend) or all(map(importlib.util.find_spec, tops)):
        return None
    wanted = [Requirement(package) for package in backend.packages]
    names = [str(r).partition(";")[0] for r in wanted if not r.marker or r.marker.evaluate()]
    return f"not installed; get it with: {command_line(['pip', 'install', *names])}"


def built(backend: Backend) -> bool:
    """Whether the backend's environment is one that this package installs."""
    return bool(
        backend.requires or backend.processor or PYTHON_VERSION.fullmatch(backend.python or "")
    )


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
    if backend.processor and not backend.requires:
        wanted = _without_nvidia(backend, wanted)
        chosen = [one for one in wanted if package_name(one) in map(package_name, named)]
        named = tuple(chosen)
    elif not pinned:
        wanted = resolve(backend, wanted, "--refresh")
    if backend.not_older_than and named:
        _require_newest(backend, package_name(named[0]), wanted)
    python = backend.python or sys.executable
    identity = repr((sorted(wanted), python, _index_flags(backend)))
    folder = cache_folder() / "environments" / hashlib.sha256(identity.encode()).hexdigest()[:16]
    executable = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that a build that was killed is never taken for a whole one.
    marker = folder / "requirements.txt"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (marker.exists() and executable.exists()):
                notice(f"installing {' '.join(named) or 'NumPy'} for {backend.name}")
                try:
                    shutil.rmtree(folder, ignore_errors=True)
                    releases = _of_their_day(backend, wanted) if pinned else wanted
                    _install(backend, folder, executable, releases)
                    marker.write_text("\n".join(wanted), encoding="utf-8")
                except BaseException:
                    shutil.rmtree(folder, ignore_errors=True)
                    raise
            return (
                emulation.launcher(folder, backend.processor) if backend.processor else executable
            )
    except OSError as error:
        raise CannotStart(f"cannot build an environment in {folder.parent}: {error}") from None


def _install(backend: Backend, folder: Path, executable: Path, releases: list[str]) -> None:
    python = backend.python or sys.executable
    install = ["pip", "install", "--no-require-hashes", *_index_flags(backend)]
    if not backend.processor:
        _uv(["venv", "--no-project", "--python", python, str(folder)])
        _uv([*install, "--python", str(executable), "--", *releases])
        return
    version = backend.python or "{}.{}".format(*sys.version_info)
    notice(f"  1 of 2: Python {version} for ARM, from conda-forge")
    try:
        emulation.install_python(folder, version)
    except Exception as error:
        raise CannotStart(f"Python {version} for ARM could not be installed: {error}") from None
    notice(f"  2 of 2: the packages for ARM, into {folder}")
    # This machine's Python compiles the bytecode, which would take minutes under the emulator.
    target = ["--target", str(emulation.site_packages(folder)), "--compile-bytecode"]
    _uv([*install, "--python", python, *target, "--", *releases])


def _require_newest(backend: Backend, package: str, releases: list[str]) -> None:
    """A resolver takes an older release without a word where the newest needs another Python."""

    def highest(name: str, lines: list[str]) -> Version:
        pins = (Requirement(line) for line in lines if package_name(line) == package_name(name))
        return max(Version(one.version) for pin in pins for one in pin.specifier)

    other, anywhere = backend.not_older_than, replace(backend, prerelease=False, processor=None)
    newest = highest(other, resolve(anywhere, [other], "--no-deps", "--universal"))
    if (found := highest(package, releases)) < newest:
        raise CannotStart(
            f"it would test {package} {found}, which is older than {other} {newest}. "
            "A newer one may need another python"
        )


def _without_nvidia(backend: Backend, wanted: list[str]) -> list[str]:
    """The newest releases that need none of NVIDIA's packages, which take gigabytes."""
    banned: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        while True:
            (bans := Path(folder, "bans.txt")).write_text("".join(f"{name}<0\n" for name in banned))
            found = resolve(backend, wanted, f"--constraint={bans}", *["--refresh"] * (not banned))
            names = [name for name in map(package_name, found) if re.match("nvidia-|cuda-", name)]
            if not names:
                return found
            banned += names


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
    if backend.processor:
        flags += [f"--python-platform={emulation.WHEEL_PLATFORM}", "--only-binary=:all:"]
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
