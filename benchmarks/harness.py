"""What every benchmark shares: the result row and the timers."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One measurement, with the bound that it should keep."""

    work: str
    value: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""

    @property
    def met(self) -> bool:
        too_low = self.at_least is not None and self.value < self.at_least
        too_high = self.at_most is not None and self.value > self.at_most
        return not (too_low or too_high)


def best_time(work: Callable[[], object], budget: float = 1.0, runs: int = 2) -> float:
    """The shortest wall time of `work` over the runs that fit in `budget` seconds.

    A run that outlasts the budget by itself may have paid for fresh memory, so it gets a second.
    """
    times: list[float] = []
    while sum(times) < budget or len(times) < runs:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def duration(seconds: float) -> str:
    """A time in the unit that suits it."""
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def speed_up(work: str, ours: float, peer: float, at_least: float | None = None) -> Row:
    """The row for our time against a peer's, both in seconds."""
    return Row(
        work, peer / ours, "x", at_least, detail=f"{duration(ours)} against {duration(peer)}"
    )


def cold_time(*arguments: str | Path, budget: float = 1.0) -> float:
    """The time of a new Python process, such as ``cold_time("-m", "wick", "demo")``."""
    command = [sys.executable, *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), budget, 1)
