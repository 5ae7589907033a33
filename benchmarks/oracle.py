"""The oracle's time per draw on each ResNet-50 layer at batch 8, against PyTorch in float64."""

import time
import timeit
import tracemalloc
from pathlib import Path

import torch

from conformance.generation.bundled import load
from conformance.report.messages import case_line
from conformance.running.trials.answers import solve
from conformance.spec.case import Case
from conformance.spec.resolve import resolve

LAYERS = Path(__file__).parents[1] / "cases/models/resnet50.conv.yaml"


def torch_seconds(case: Case) -> float:
    x, w, dy = (
        torch.randn(case.shape(r), dtype=torch.float64) for r in ("input", "kernel", "output")
    )
    leaves, padding = [x.requires_grad_(), w.requires_grad_()], case.conv.padding[0][0]

    def step() -> object:
        y = torch.nn.functional.conv2d(x, w, None, case.conv.stride, padding)
        return torch.autograd.grad(y, leaves, dy)

    return min(timeit.repeat(step, number=1, repeat=3))


def main() -> None:
    ratios, peaks = [], []
    for layer in load(LAYERS).cases:
        if layer.conv.layout != "channels_first":
            continue
        case = resolve(layer.keys() | {"batch": 8})
        theirs = torch_seconds(case)
        # Each library's idle threads spin for a moment, and would slow the other.
        time.sleep(0.3)
        tracemalloc.start()
        draws = len(solve(case).truths)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
        ours = min(timeit.repeat(lambda case=case: solve(case), number=1, repeat=2)) / draws
        time.sleep(0.3)
        ratios.append(ours / theirs)
        print(f"  {ours / theirs:.1f}x ({1000 * ours:.0f} ms): {case_line(case.keys())}")
    middle = sorted(ratios)[len(ratios) // 2]
    print(
        f"oracle per draw: median {middle:.1f}x, worst {max(ratios):.1f}x; peak {max(peaks):.0f} MB"
    )


if __name__ == "__main__":
    main()
