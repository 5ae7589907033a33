"""Prints reports/FINDINGS.md from the records: python reports/findings.py > reports/FINDINGS.md"""

import yaml

from conformance.spec import writer
from conformance.spec.known_issues import Record, built_in_records

INTRODUCTION = """\
# Findings

Faults in frameworks that these cases found or confirm. `reports/findings.py` writes this page from the records in [backends/known_issues/](../backends/known_issues/), so make changes there.

Each case below is a record's witness, written as the keys of a case file. This shrinks one and writes a script that imports only NumPy and the framework:

```sh
conv-conformance repro cases/known-issues.conv.yaml -k xla-crop-and-pad --out bug
```

All were seen on Linux x86-64. Kernel choice depends on the processor, so a fault may not show on another. Where no upstream report is linked, none is known and none has been filed; a report and a script lie ready for a person to file. dx, dw and db are the input, kernel and bias gradients.

One bundled report is a false alarm. [tvm#8087](https://github.com/apache/tvm/issues/8087) takes float32 differences of a summed output with a step of 1e-3, which also accuses correct code. Its case passes on PyTorch, TensorFlow and JAX.
"""


def section(record: Record) -> str:
    keys = writer.entry(record.witness.keys())
    case = yaml.safe_dump(keys, default_flow_style=True, sort_keys=False, width=1000).strip()
    releases = ", ".join(str(release).replace("==", " ") for release in record.versions)
    lines = [
        f"## {record.id}",
        "",
        f"**{record.title}.** {record.description}",
        "",
        f"- Seen on {releases}{'; not on every run' if record.intermittent else ''}.",
        f"- On `{record.witness_backend}`: `{case}`",
    ]
    if record.fixed:
        lines.append(f"- Fixed in {', '.join(str(r).replace('==', ' ') for r in record.fixed)}.")
    if record.url:
        lines.append(f"- Upstream: <{record.url}>")
    else:
        lines.append(f"- Ready to file: [issue.md](unfiled/{record.id}/issue.md)")
    return "\n".join(lines)


if __name__ == "__main__":
    print(INTRODUCTION, "\n\n".join(map(section, built_in_records())), sep="\n")
