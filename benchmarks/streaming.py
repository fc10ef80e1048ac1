"""The memory of the commands on files that they must stream.

The suite uses files of 0.4 GB. ``python -m benchmarks.streaming 4`` uses files of 4 GB.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zarr

import graphinv as gi
from benchmarks.harness import Row, duration
from graphinv.io import save

D = 100
MOST_MEGABYTES = 1000
COMMANDS = ("graphinv evaluate", "wick fit", "wick gaussianity")
# A child's peak counts that of the process it was forked from, so a small one starts it.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def write(path: Path, size: float) -> None:
    """A file of about `size` bytes, in which a hundred random matrices repeat."""
    block = np.random.default_rng(0).normal(size=(100, D, D))
    if path.suffix == ".txt":
        lines = [" ".join(f"{value:.6f}" for value in matrix.flat) for matrix in block]
        with path.open("w") as file:
            for row in range(int(size / len(lines[0]))):
                file.write(f"word{row} {lines[row % len(lines)]}\n")
        return
    repeats = int(size / block.nbytes)
    if path.suffix == ".zarr":
        stack = zarr.create_array(path, shape=(repeats * len(block), D, D), dtype=block.dtype)
        rows = np.arange(stack.shape[0]) % len(block)
        for start in range(0, len(rows), step := stack.chunks[0]):
            stack[start : start + step] = block[rows[start : start + step]]
    else:
        save(path, gi.Ensemble(block)[np.arange(repeats * len(block)) % len(block)])


def run(gigabytes: float = 0.4) -> Iterator[Row]:
    for suffix in (".npy", ".h5", ".zarr", ".txt"):
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, f"stack{suffix}"), gigabytes * 1e9)
            for command in COMMANDS:
                line = ["-m", *command.split(), path, "-o", Path(folder, "result.csv")]
                start = time.perf_counter()
                peak = subprocess.check_output([sys.executable, "-c", PEAK, sys.executable, *line])
                yield Row(
                    f"peak resident memory of {command}, {gigabytes:g} GB {suffix} file",
                    int(peak) / 1e6,
                    "MB",
                    at_most=MOST_MEGABYTES,
                    detail=f"in {duration(time.perf_counter() - start)}",
                )


if __name__ == "__main__":
    for row in run(*map(float, sys.argv[1:])):
        print(f"{row.work}: {row.value:.0f} {row.unit} {row.detail}", flush=True)
