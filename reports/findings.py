"""Prints reports/FINDINGS.md from the findings: python reports/findings.py > reports/FINDINGS.md"""

from pathlib import Path

import yaml

from conformance.config.known_issues import Finding, built_in_findings
from conformance.spec.files import writer

INTRODUCTION = """\
# Findings

Faults in frameworks that these cases found or confirm. `reports/findings.py` writes this page from the findings in [backends/known_issues/](../backends/known_issues/), so make changes there.

Each case below is a finding's witness, written as the keys of a case file. This writes its `issue.md`, ready to file, and a script that shows it:

```sh
conv-conformance repro --known-issue xla-crop-and-pad --out bug
```

All were seen on Linux x86-64, unless they say that the processor was emulated. Kernel choice depends on the processor, so a fault may not show on another. Where no upstream report is linked, none is known and none has been filed. dx, dw and db are the input, kernel and bias gradients.

One bundled report is a false alarm. [tvm#8087](https://github.com/apache/tvm/issues/8087) takes float32 differences of a summed output with a step of 1e-3, which also accuses correct code. Its case passes on PyTorch, TensorFlow and JAX.

The faults of other packages have no built-in backend, and so no witness.

Opacus 1.6.0 has two, in the per-sample gradients that `GradSampleModule` leaves in `grad_sample`. They are wrong for an input in channels last, as its `unfold2d` takes the rows to be dense. They are also wrong for any `padding_mode` but zeros, as it always pads with zeros. [opacus-grad-sample.py](unfiled/opacus-grad-sample.py) shows both.

In Darknet, as Debian 12 has it (0.0.0+git20180914), a 1×1 convolution ignores its stride and its padding, in the forward and the backward pass. On the numbers 1 to 9 as a 3×3 input, with a weight of 1 and a stride of 2, it gives 1, 2, 3, 4 for 1, 3, 7, 9. It was checked as a [C library](../docs/guides/c-libraries.md).
"""


def section(finding: Finding) -> str:
    keys = writer.entry(finding.witness.keys())
    case = yaml.safe_dump(keys, default_flow_style=True, sort_keys=False, width=1000).strip()
    releases = ", ".join(str(release).replace("==", " ") for release in finding.versions)
    lines = [
        f"## {finding.id}",
        "",
        f"**{finding.title}.** {finding.description}",
        "",
        f"- Seen on {releases}{'; not on every run' if finding.intermittent else ''}.",
        f"- On `{finding.witness_backend}`: `{case}`",
    ]
    if finding.processor:
        emulated = f"Found under QEMU as `{finding.processor}`"
        lines.append(f"- {emulated}; the same script is right on `{finding.right_on}`.")
    if finding.fixed:
        lines.append(f"- Fixed in {', '.join(str(r).replace('==', ' ') for r in finding.fixed)}.")
    if finding.url:
        lines.append(f"- Upstream: <{finding.url}>")
    for script in Path(__file__).with_name("unfiled").glob(f"{finding.id}.*"):
        lines.append(f"- A plain script: [{script.name}](unfiled/{script.name})")
    return "\n".join(lines)


if __name__ == "__main__":
    print(INTRODUCTION, "\n\n".join(map(section, built_in_findings())), sep="\n")
