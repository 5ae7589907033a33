"""Facts about an NVIDIA device that several frameworks share."""

from __future__ import annotations

import contextlib
import os
import re


def nvidia_driver() -> str:
    """Only Linux tells."""
    with contextlib.suppress(OSError), open("/proc/driver/nvidia/version") as file:
        return "".join(re.findall(r" (\d{3,}\.[\d.]+) ", file.readline())[:1])
    return ""


def cudnn_version(number: int) -> str:
    """cuDNN 8.9.7 is 8907, and 9.10.2 is 91002."""
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def in_worker() -> bool:
    """Only a process of our own may have switches set that last as long as it does."""
    return "CONV_CONFORMANCE_CPU" in os.environ
