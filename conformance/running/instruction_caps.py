"""The switches that keep a kernel library from using instructions that the processor has."""

import re
from collections.abc import Mapping

from conformance.running.machine import Machine

# Each level adds the flags that match. The names are those of oneDNN's and of XLA's switch.
_LEVELS = [
    (("SSE41", "SSE4_2"), ""),
    (("AVX",), "avx"),
    (("AVX2",), "avx2|fma|f16c"),
    (("AVX2_VNNI", "AVX2_VNNI_2"), "avx_.*"),
    (("AVX512_CORE", "AVX512"), "avx512(f|bw|cd|dq|vl)"),
    (("AVX512_CORE_VNNI", "AVX512_VNNI"), "avx512(?!_bf16|_fp16).*"),
    (("AVX512_CORE_BF16", "AVX512_BF16"), "avx512_bf16"),
    (("AVX512_CORE_FP16", "AVX10_1_512"), "avx512_fp16|avx10"),
    (("AVX512_CORE_AMX", "AVX10_1_512_AMX", "AMX"), "amx_(tile|int8|bf16)"),
    ((), "amx_.*"),
]


def capped(machine: Machine, env: Mapping[str, str], is_xla: bool) -> Machine:
    """The machine with only the flags that a backend's kernels may use."""
    cap = env.get("ONEDNN_MAX_CPU_ISA") or env.get("DNNL_MAX_CPU_ISA", "")
    if is_xla:
        cap = "".join(re.findall(r"--xla_cpu_max_isa=(\w+)", env.get("XLA_FLAGS", ""))[-1:])
    for top, (names, _) in enumerate(_LEVELS):
        if cap.upper() in names:
            flags = frozenset(flag for flag in machine.flags if _level(flag) <= top)
            return Machine(machine.os, machine.cpu, flags)
    return machine


def _level(flag: str) -> int:
    return next((n for n, (_, added) in enumerate(_LEVELS) if re.fullmatch(added, flag)), 0)
