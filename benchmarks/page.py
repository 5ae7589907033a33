"""The size of the report's page at 200,000 results: a real run's, on 20 backends."""

import hashlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

from conformance.report.publish import publish

RESULTS, BACKENDS = 200_000, 20


def main(source: Path, folder: Path) -> None:
    """Each copy of a case gets an id, a name and a batch size of its own."""
    lines = [json.loads(line) for line in source.read_bytes().splitlines()]
    real = [line for line in lines if line["type"] == "result"]
    out, counts = [lines[0]], Counter[str]()
    for number in range(RESULTS):
        case, backend = divmod(number, BACKENDS)
        result, name = dict(real[case % len(real)]), f"backend-{backend}"
        renamed = f"{result['name']}-{case}"
        repeat = result["repeat"].replace(result["name"], renamed).replace(result["backend"], name)
        result |= {"id": hashlib.sha256(renamed.encode()).hexdigest()[:12], "name": renamed}
        result |= {"backend": name, "repeat": repeat}
        result["case"] = result["case"] | {"batch": result["case"]["batch"] + case // len(real)}
        counts["known" if result["known_issue"] else result["verdict"]] += 1
        out.append(result)
    with (folder / "many.jsonl").open("w") as file:
        file.writelines(
            json.dumps(line) + "\n" for line in [*out, {"type": "end", "counts": counts}]
        )
    start = time.perf_counter()
    publish([folder / "many.jsonl"], folder / "page", None, None)
    size, seconds = (folder / "page/index.html").stat().st_size, time.perf_counter() - start
    print(f"the page of {RESULTS:,} results: {size / 1e6:.1f} MB, in {seconds:.0f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
