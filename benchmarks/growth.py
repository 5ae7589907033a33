"""The cold default run against that of the first release. It needs git, and the project's history.

The speed of a shared machine drifts by more than the difference that is sought. So the two runs
take turns of a few seconds, each paused while the other works, and only its own turns count.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
FIRST_RELEASE = "5d26b72"
TARGET = 4 / 3
TURN_SECONDS = 3


class Run:
    def __init__(self, name: str, checkout: Path, folder: Path) -> None:
        self.name, self.seconds = name, 0.0
        self.log = folder / f"{name}.log"
        env = os.environ | {
            "PYTHONPATH": str(checkout),
            "CONV_CONFORMANCE_CACHE": str(folder / f"{name} cache"),
        }
        command = [sys.executable, "-m", "pytest", "cases", "-q", f"--conv-report={folder / name}"]
        with self.log.open("w") as log:
            self.process = psutil.Popen(command, cwd=checkout, env=env, stdout=log)
        self.paused = self._pause()

    @property
    def ended(self) -> bool:
        return self.process.poll() is not None

    def take_turn(self, seconds: float) -> None:
        start = time.perf_counter()
        self.resume()
        while not self.ended and time.perf_counter() < start + seconds:
            time.sleep(0.05)
        self.paused = self._pause()
        self.seconds += time.perf_counter() - start

    def resume(self) -> None:
        for process in self.paused:
            with contextlib.suppress(psutil.Error):
                process.resume()

    def _pause(self) -> list[psutil.Process]:
        family = []
        with contextlib.suppress(psutil.Error):
            self.process.suspend()
            family = [self.process, *self.process.children(recursive=True)]
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.suspend()
        return family

    def __str__(self) -> str:
        counts = self.log.read_text().splitlines()[-1].partition(" in ")[0]
        return f"{self.name}: {self.seconds:.0f} s, exit status {self.process.returncode}, {counts}"


def main(folder: Path) -> None:
    released = folder / "checkout"
    subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, released], check=True)
    subprocess.run(["git", "checkout", "-q", FIRST_RELEASE], cwd=released, check=True)
    first, this = Run("the first release", released, folder), Run("this one", ROOT, folder)
    try:
        while not (first.ended and this.ended):
            # Turns in the ratio of the target let both end at about the same time.
            for run, share in (first, 1), (this, TARGET):
                if not run.ended:
                    run.take_turn(share * TURN_SECONDS)
    finally:
        for run in first, this:
            run.resume()
    print(first, this, f"that is {this.seconds / first.seconds:.2f}x as long", sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
