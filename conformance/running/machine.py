"""The machine, as far as it decides which kernels run."""

import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from conformance.model.processors import PROCESSORS

_VECTOR = re.compile(r"(sse4|avx|amx|fma|f16c|asimd|neon|sve|sme2?$|bf16|i8mm|vsx|altivec)")
_SVE_BYTES = Path("/proc/sys/abi/sve_default_vector_length")


@dataclass(frozen=True)
class Machine:
    os: str
    cpu: str
    flags: frozenset[str]

    @property
    def architecture(self) -> str:
        return self.os.rpartition(" ")[2]

    @property
    def vector_extensions(self) -> list[str]:
        return sorted(filter(_VECTOR.match, self.flags))

    @property
    def processor(self) -> str:
        return f"{self.cpu} ({' '.join(self.vector_extensions)})"


@cache
def this_machine() -> Machine:
    """Only Linux tells the processor's flags."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (n.partition(":") for n in lines)}
    flags = (facts.get("flags") or facts.get("Features", "")).split()
    if "sve" in flags and _SVE_BYTES.exists():
        flags.append(f"sve{8 * int(_SVE_BYTES.read_text())}")
    return Machine(
        os=f"{platform.system()} {platform.machine()}",
        cpu=facts.get("model name") or platform.processor() or platform.machine(),
        flags=frozenset(flags),
    )


def machine_of(processor: str | None) -> Machine:
    """That on which a worker runs."""
    if not processor:
        return this_machine()
    return Machine("Linux aarch64", f"emulated {processor}", frozenset(PROCESSORS[processor].flags))


def cache_folder() -> Path:
    """Where environments and compiled kernels are kept between runs."""
    chosen = os.environ.get("CONV_CONFORMANCE_CACHE")
    return Path(chosen).absolute() if chosen else platformdirs.user_cache_path("conv-conformance")
