"""Draw the time of evaluation against degree and against D: ``python -m benchmarks.plot``."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import graphinv as gi
from benchmarks.evaluation import times

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "images" / "performance.png"
DEGREES = [1, 2, 3, 4, 5, 6]
SIZES = [4, 8, 16, 37, 64, 100, 257, 500, 1000]


def per_matrix(max_degree: int, D: int) -> np.ndarray:
    observables = gi.observables(max_degree=max_degree)
    n = max(2 * 10**8 // (D**2 * max(len(observables), 100)), 1)
    return np.array(times(observables, n, D, budget=0.2)) / n


def main() -> None:
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    by_degree, by_size = figure.subplots(1, 2, sharey=True)
    for axes, points, seconds in [
        (by_degree, DEGREES, [per_matrix(degree, 100) for degree in DEGREES]),
        (by_size, SIZES, [per_matrix(4, D) for D in SIZES]),
    ]:
        ours, peer = np.transpose(seconds)
        axes.semilogy(points, peer, "s-", color="#c2571a", label="fastest einsum")
        axes.semilogy(points, ours, "o-", color="#1f5fa8", label="graphinv")
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    by_degree.set(title="Every observable up to a degree, D = 100", xlabel="degree")
    by_degree.set_ylabel("seconds a matrix, one thread")
    by_degree.legend(frameon=False)
    by_size.set(title="All 361 observables to degree 4", xlabel="D", xscale="log")
    figure.savefig(PICTURE, dpi=130)


if __name__ == "__main__":
    main()
