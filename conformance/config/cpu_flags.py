"""Processor flags in known issues, under the names that Linux gives them."""

import difflib
import warnings
from collections.abc import Iterable

from conformance.spec.problems import Problem

_X86 = """
    mmx sse sse2 pni ssse3 sse4_1 sse4_2 sse4a avx avx2 fma fma4 f16c xop aes vaes gfni bmi1 bmi2
    popcnt pclmulqdq vpclmulqdq sha_ni hypervisor avx_vnni avx_vnni_int8 avx_vnni_int16 avx_ifma
    avx_ne_convert avx10 avx512f avx512bw avx512cd avx512dq avx512er avx512pf avx512vl avx512ifma
    avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg avx512_vpopcntdq avx512_vp2intersect
    avx512_4vnniw avx512_4fmaps avx512_bf16 avx512_fp16 amx_tile amx_int8 amx_bf16 amx_fp16
    amx_complex
""".split()  # noqa: SIM905
_ARM = """
    fp fphp asimd asimdhp asimddp asimdfhm asimdrdm neon i8mm bf16 ebf16 sve sve2 sve2p1 sve128
    sve256 sve512 svei8mm svebf16 svef32mm svef64mm sme sme2 sme2p1 vfp vfpv3 vfpv4
    aes sha1 sha2 sha3
""".split()  # noqa: SIM905
_KNOWN = [*_X86, *_ARM, "vsx", "altivec", "vx", "vxe", "vxe2"]
_BY_ARCHITECTURE = {"x86_64": _X86, "amd64": _X86, "arm64": _ARM, "aarch64": _ARM}


def possible_flags(architecture: str) -> frozenset[str]:
    """Those that some processor of an architecture has, as `platform.machine` names it."""
    return frozenset(_BY_ARCHITECTURE.get(architecture.lower(), _KNOWN))


def cpu_flags(written: Iterable[str], key: str) -> tuple[str, ...]:
    """A flag that no processor has would make `cpu_without` hold everywhere."""
    flags = tuple(flag.lower() for flag in written)
    for flag in flags:
        if flag in _KNOWN:
            continue
        longer = [known for known in _KNOWN if known.startswith(flag)]
        for nearest in longer[:1] or difflib.get_close_matches(flag[:50], _KNOWN, 1, 0.75):
            raise Problem(f"{key}: unknown processor flag {flag!r}; did you mean {nearest!r}?", key)
        warnings.warn(f"{key}: {flag!r} is no vector extension that we know", stacklevel=1)
    return flags
