"""An ARM Python from conda-forge, and the small script that runs it under QEMU."""

import asyncio
import platform
import shlex
import shutil
import sys
from pathlib import Path

from conformance.model.processors import PROCESSORS

# The oldest glibc that the frameworks' ARM wheels take.
_GLIBC = "2.28"
WHEEL_PLATFORM = "aarch64-manylinux_2_28"


def _qemu() -> str | None:
    return shutil.which("qemu-aarch64-static") or shutil.which("qemu-aarch64")


def lacking() -> str | None:
    """What to do if this machine cannot emulate. It completes "torch is ..."."""
    if sys.platform != "linux":
        return (
            f"not to be had under QEMU's user mode, which needs Linux and not {platform.system()}"
        )
    advice = "not to be had without QEMU; get it with: sudo apt-get install qemu-user"
    return None if _qemu() else advice


def install_python(folder: Path, version: str) -> None:
    """With the C library that it runs on. Its packages go into `site_packages`."""
    import rattler

    async def install() -> None:
        specs = [f"python={version}", f"sysroot_linux-aarch64={_GLIBC}", "libstdcxx"]
        system = {"__unix": "0", "__linux": "5.10", "__glibc": _GLIBC}
        build = rattler.BuildString("0")
        virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(release), build
            )
            for name, release in system.items()
        ]
        records = await rattler.solve(
            ["conda-forge"], specs, platforms=["linux-aarch64", "noarch"], virtual_packages=virtual
        )
        arm = rattler.Subdir("linux-aarch64")
        await rattler.install(records, folder, platform=arm, show_progress=False)

    asyncio.run(install())


def site_packages(folder: Path) -> Path:
    return next(folder.glob("lib/python3.*/site-packages"))


def launcher(folder: Path, processor: str) -> Path:
    """It stands for that Python. It is also its `sys.executable`, so a child runs under QEMU."""
    words = [_qemu() or "", "-cpu", PROCESSORS[processor].model]
    words += ["-L", str(folder / "aarch64-conda-linux-gnu/sysroot")]
    words += ["-E", f"LD_LIBRARY_PATH={folder / 'lib'}"]
    path, python = folder / "bin" / f"python-{processor}", str(folder / "bin/python")
    text = f'#!/bin/sh\nexec {shlex.join(words)} -0 "$0" {shlex.quote(python)} "$@"\n'
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        path.write_text(text, encoding="utf-8")
        path.chmod(0o755)
    return path
