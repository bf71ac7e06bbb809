"""Time a whole process, and watch the memory of it and all its children."""

import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    gigabytes: float  # resident, summed over processes, so pages that they share count more than once


def _once(command: list[str], folder: Path | None) -> Cost:
    began, peak = time.perf_counter(), 0
    with psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(
                    peak, sum(one.memory_info().rss for one in [process, *process.children(recursive=True)])
                )
            with suppress(psutil.TimeoutExpired):
                if process.wait(0.1):
                    raise SystemExit(f"Failed: {' '.join(command)}")
                return Cost(time.perf_counter() - began, peak / 1e9)


def measure(*command: object, repeats: int = 1, folder: Path | None = None) -> Cost:
    """The median time and the highest memory of some runs."""
    costs = sorted(
        (_once([str(part) for part in command], folder) for _ in range(repeats)),
        key=lambda cost: cost.seconds,
    )
    return Cost(costs[len(costs) // 2].seconds, max(cost.gigabytes for cost in costs))
