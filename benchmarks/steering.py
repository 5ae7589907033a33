"""What steering costs: on a function with no branch, and on the tests' kernel with fast paths."""

import sys
import time
from pathlib import Path

import ratios
import torch.nn.functional as F

from conformance.generation.selection import fitted_cases
from conformance.testing import assert_conforms

sys.path.append(str(Path(__file__).parents[1] / "tests/kernels"))
import fast_paths


def plain(x, w, stride=1, padding=0, dilation=1, groups=1):
    return F.conv2d(x, w, None, stride, padding, dilation, groups)


def seconds(function, folder: Path, cover: bool) -> float:
    # PyTorch's own known faults fail here, so they are accepted as they come.
    expected = {"baseline": folder / "baseline.txt", "write_baseline": True, "name": "conv2d"}
    fitted_cases.cache_clear()
    start = time.perf_counter()
    assert_conforms(function, like=F.conv2d, scope=fast_paths.SCOPE, cover=cover, **expected)
    return time.perf_counter() - start


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    # The first run also pays for imports.
    seconds(plain, folder, cover=False)
    for name, function in (
        ("no branch", plain),
        ("12 paths", fast_paths.kernel_with(lambda _, y: y)),
    ):
        without, steered = (seconds(function, folder, cover) for cover in (False, True))
        print(f"{name}: {steered:.1f} s against {without:.1f} s")
        ratios.report(f"steering with {name} against none", steered / without)
