"""Which of a backend's environment variables may be published. The others may hold secrets."""

import re
from collections.abc import Mapping

HIDDEN = "(hidden)"
# These choose kernels, so a result means little without them, even where they are inherited.
_INHERITED = re.compile(
    r"(OMP|MKL)_NUM_THREADS|(ONEDNN|DNNL)_\w+|ATEN_CPU_CAPABILITY|(TF_)?XLA_FLAGS"
)
_OTHERS = re.compile(
    r"(G?OMP|KMP|MKL|OPENBLAS|CUDNN|TORCH_CUDNN|TF_CUDNN|XLA_PYTHON_CLIENT|MIOPEN_DEBUG)_\w+"
    r"|TF_(ENABLE_ONEDNN_OPTS|DETERMINISTIC_OPS|NUM_INT(ER|RA)OP_THREADS)"
    r"|KERAS_(BACKEND|X64_MODE|TORCH_DEVICE)|JAX_(DEFAULT_MATMUL_PRECISION|ENABLE_X64|PLATFORMS)"
    r"|CUDA_(VISIBLE_DEVICES|LAUNCH_BLOCKING)|CUBLAS_WORKSPACE_CONFIG|NVIDIA_TF32_OVERRIDE"
    r"|MIOPEN_FIND_MODE|TRITON_INTERPRET|MALLOC_PERTURB_"
)
_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|LICEN[CS]E|(^|_)KEY($|_)")
# A shorter value is no secret, and would be found in any text.
_SHORTEST = 8


def is_switch(name: str) -> bool:
    return bool(_INHERITED.fullmatch(name) or _OTHERS.fullmatch(name)) and not _SECRET.search(name)


def inherited_switches(environment: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in environment.items() if _INHERITED.fullmatch(k) and is_switch(k)}


def published(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value if is_switch(name) else HIDDEN for name, value in env.items()}


def without_secrets(text: str, env: Mapping[str, str]) -> str:
    """For what a kernel has printed or raised, which may quote its environment."""
    for name in sorted(env, key=lambda name: -len(env[name])):
        if not is_switch(name) and len(env[name]) >= _SHORTEST:
            text = text.replace(env[name], f"${name}")
    return text
