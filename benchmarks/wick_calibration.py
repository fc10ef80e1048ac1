"""How often the verdict rejects ensembles that are Gaussian, and ones that are not.

``python -m benchmarks.wick_calibration`` prints the two tables of docs/gaussianity.md.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

import graphinv as gi
import wick
from benchmarks.harness import Row

PARAMETERS = {"mu1": 0.75, "mu2": -1.25, "X0_11": 1.5, "X0_12": 0.25, "X0_22": 2.0}
PARAMETERS |= {"XH_11": 1.25, "XH_12": 0.375, "XH_13": -0.25, "XH_22": 1.75, "XH_23": 0.5}
PARAMETERS |= {"XH_33": 2.25, "X2": 0.625, "X3": 0.875}
MODEL = wick.GaussianModel(8, PARAMETERS)
N, D = 30, 8
SHAPE = (N, D, D)

Draw = Callable[[Generator], Any]


class Case(NamedTuple):
    """How to draw one ensemble, how many to draw, and the keywords of the test."""

    draw: Draw
    count: int = 100
    keywords: dict[str, Any] | None = None


def noise(random: Generator, *shape: int) -> np.ndarray:
    return random.standard_normal(shape or SHAPE)


def spiked(random: Generator) -> np.ndarray:
    vectors = noise(random, N, D, 1)
    return noise(random) + 4.3 * vectors * vectors.mT / (vectors.mT @ vectors)


def node_scales(random: Generator) -> np.ndarray:
    scales = np.exp(np.linspace(-0.165, 0.165, D))
    return noise(random) * scales * scales[:, None]


def symmetrised(matrices: np.ndarray) -> np.ndarray:
    return matrices + matrices.mT


def laplacians(random: Generator) -> np.ndarray:
    weights = symmetrised(noise(random)) * (1 - np.eye(D))
    return weights.sum(axis=-1, keepdims=True) * np.eye(D) - weights


def through_text(matrices: np.ndarray) -> gi.Ensemble:
    with TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "matrices.txt", matrices.reshape(N, -1), "%.6f")
        return gi.load(path, layout="lines")


def time_series(random: Generator, correlation: float = 0.9, n: int = 800) -> np.ndarray:
    shocks = MODEL.sample(n + 100, random)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)[100:]


def clustered(random: Generator) -> np.ndarray:
    return noise(random, 20, 1, D, D).repeat(4, axis=1).reshape(80, D, D) + noise(random, 80, D, D)


def two_classes(random: Generator) -> np.ndarray:
    """Heavy-tailed matrices, sorted by their class."""
    return random.standard_t(4, (200, D, D)) + np.repeat([0, 1], 100)[:, None, None]


GAUSSIAN = {
    "n = 30": Case(lambda r: MODEL.sample(30, r), 200),
    "n = 800": Case(lambda r: MODEL.sample(800, r)),
    "n = 3": Case(lambda r: MODEL.sample(3, r), 60),
    "one matrix, D = 100": Case(lambda r: noise(r, 1, 100, 100), 40),
    "D = 50": Case(lambda r: noise(r, N, 50, 50)),
    "symmetric (a singular model)": Case(lambda r: symmetrised(noise(r))),
    "Laplacians, as text with six decimals": Case(lambda r: through_text(laplacians(r))),
    "rectangles, 12 x 5": Case(lambda r: noise(r, N, 12, 5)),
    "a matrix with a vector": Case(
        lambda r: {"A": noise(r), "v": noise(r, N, D)}, 100, {"spaces": "A(node,node) v(node)"}
    ),
    "family five": Case(noise, 100, {"family": "five"}),
    "against the true model": Case(lambda r: MODEL.sample(N, r), 100, {"model": MODEL}),
    "against a model fitted to 30 others": Case(lambda r: MODEL.sample(N, r), 60, {"model": None}),
    "autocorrelation 0.9, n = 800": Case(time_series, 60),
    "20 clusters of 4, declared": Case(clustered, 100, {"clusters": np.arange(80) // 4}),
}
MILD = {
    "Student's t entries, 16 degrees of freedom": Case(lambda r: r.standard_t(16, SHAPE), 40),
    "gamma entries of shape 120": Case(lambda r: r.gamma(120, size=SHAPE), 40),
    "a random rank-one spike of norm 4.3": Case(spiked, 40),
    "a log-normal scale for each matrix, sigma 0.09": Case(
        lambda r: noise(r) * r.lognormal(0, 0.09, (N, 1, 1)), 40
    ),
    "a fixed mean of 0.2 standard deviations": Case(lambda r: noise(r) + noise(r, D, D) / 5, 40),
    "node scales from 0.85 to 1.18": Case(node_scales, 40),
}
OTHERS = {
    "uniform entries": Case(lambda r: r.uniform(size=SHAPE), 20),
    "a random scale for each row, sigma 0.2": Case(
        lambda r: noise(r) * r.lognormal(0, 0.2, (N, D, 1)), 20
    ),
    "an exponential diagonal": Case(
        lambda r: np.where(np.eye(D), r.exponential(size=SHAPE), noise(r)), 20
    ),
    "Wishart matrices from 200 samples": Case(lambda r: (x := noise(r, N, D, 200)) @ x.mT, 20),
    "rectangles with t(12) entries": Case(lambda r: r.standard_t(12, (N, 12, 5)), 20),
    "two classes of t(4) matrices, sorted": Case(two_classes, 20),
}
CASES = GAUSSIAN | MILD | OTHERS


def outcomes(name: str, count: int | None = None) -> tuple[float, list[bool | None]]:
    """The share of rows with p < 0.05, and the verdicts. The ensembles share simulations."""
    draw, usual, keywords = CASES[name]
    random, keywords = (
        np.random.default_rng(list(name.encode())),
        {"workers": 1, **(keywords or {})},
    )
    ensembles = {number: draw(random) for number in range(count or usual)}
    if keywords.get("model", MODEL) is None:
        tables = [
            wick.compare({0: ensemble}, **keywords | {"model": wick.fit(draw(random))})
            for ensemble in ensembles.values()
        ]
    else:
        tables = [wick.compare(ensembles, **keywords)]
    p = np.concatenate([table["p"].dropna() for table in tables])
    verdicts = [group["verdict"].significant for t in tables for group in t.attrs["groups"]]
    return float(np.sum(p < 0.05) / max(len(p), 1)), verdicts


def study() -> dict[str, tuple[float, list[bool | None]]]:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return dict(zip(CASES, pool.map(outcomes, CASES), strict=True))


def run() -> Iterator[Row]:
    found = study()
    for name in GAUSSIAN:
        rows, verdicts = found[name]
        yield Row(f"Gaussian, {name}: rows with p < 0.05", 100 * rows, "%", 2, 8)
    verdicts = [verdict for name in GAUSSIAN for verdict in found[name][1]]
    alarms = 100 * verdicts.count(True) / len(verdicts)
    yield Row("Gaussian, all kinds: false alarms", alarms, "%", 3, 6.5, f"of {len(verdicts):,}")
    rejected = sum(found[name][1].count(True) for name in MILD)
    yield Row("Six mild departures: rejected", rejected, "of 240", at_least=190)
    for name in OTHERS:
        passed = found[name][1].count(False)
        yield Row(f"Data with {name}: not rejected", passed, f"of {len(found[name][1])}")


def main() -> None:
    for name, (rows, verdicts) in study().items():
        withheld = f", {verdicts.count(None)} withheld" * (None in verdicts)
        rejected = f"{verdicts.count(True)} of {len(verdicts)}{withheld}"
        print(f"| {name} | {f'{rows:.1%} | ' * (name in GAUSSIAN)}{rejected} |")


if __name__ == "__main__":
    main()
