"""The processors that QEMU can stand in for."""

from __future__ import annotations

from typing import NamedTuple


class Processor(NamedTuple):
    # QEMU's -cpu option.
    model: str
    # Under the names that Linux gives them, and with the length of SVE's vectors.
    flags: tuple[str, ...]


_NEON = ("asimd", "asimddp", "asimdhp")


def _sve(bits: int) -> Processor:
    # QEMU's own pointer authentication is far quicker than the architecture's.
    model = f"max,sve{bits}=on,sme=off,pauth-impdef=on"
    more = ("asimdfhm", "bf16", "i8mm", "sve", "sve2", "svebf16", "svei8mm", f"sve{bits}")
    return Processor(model, _NEON + more)


PROCESSORS = {
    "arm-neon": Processor("neoverse-n1", _NEON),
    **{f"arm-sve{bits}": _sve(bits) for bits in (128, 256, 512)},
}
# A call may take so many times as long under the emulator.
SLOWDOWN = 20
