"""How often the Gaussianity test rejects ensembles that are Gaussian, and ones that are not.

``python -m benchmarks.wick_calibration`` prints the wider study of docs/gaussianity.md.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np

import wick
from benchmarks.harness import Row

Draw = Callable[[int], np.ndarray]

PARAMETERS = {"mu1": 0.75, "mu2": -1.25, "X0_11": 1.5, "X0_12": 0.25, "X0_22": 2.0}
PARAMETERS |= {"XH_11": 1.25, "XH_12": 0.375, "XH_13": -0.25, "XH_22": 1.75, "XH_23": 0.5}
PARAMETERS |= {"XH_33": 2.25, "X2": 0.625, "X3": 0.875}
MODEL = wick.GaussianModel(8, PARAMETERS)


def heavy_tails(seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_t(5, (30, 8, 8))


def random_scale(seed: int) -> np.ndarray:
    return MODEL.sample(30, seed) * np.random.default_rng(seed).lognormal(0, 0.3, (30, 1, 1))


def time_series(seed: int) -> np.ndarray:
    """Gaussian matrices with an autocorrelation of 0.9."""
    series = wick.GaussianModel(8, PARAMETERS | {"mu1": 0, "mu2": 0}).sample(800, seed)
    for t in range(1, len(series)):
        series[t] = 0.9 * series[t - 1] + np.sqrt(1 - 0.9**2) * series[t]
    return series


def _outcome(draw: Draw, keywords: dict[str, Any], seed: int) -> tuple[float, bool]:
    table = wick.gaussianity(draw(seed), seed=10**6 + seed, workers=1, **keywords)
    return (table["p"].dropna() < 0.05).mean(), table.attrs["verdict"].significant


def rates(pool: Any, draw: Draw, ensembles: int = 150, **keywords: Any) -> list[float]:
    """The percentages of rows with p < 0.05, and of verdicts that reject."""
    outcomes = list(pool.map(partial(_outcome, draw, keywords), range(ensembles)))
    return (100 * np.mean(outcomes, axis=0)).tolist()


def _pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def run() -> Iterator[Row]:
    with _pool() as pool:
        for n in (30, 800):
            rows, verdicts = rates(pool, partial(MODEL.sample, n))
            detail = "150 ensembles, 348 rows, D = 8"
            yield Row(f"Gaussian data, n = {n}: rows with p < 0.05", rows, "%", 3, 8, detail)
            yield Row(f"Gaussian data, n = {n}: false alarms", verdicts, "%", None, 8, detail)
        for name, draw in [("heavy tails", heavy_tails), ("a random scale", random_scale)]:
            _, verdicts = rates(pool, draw, 10)
            yield Row(f"Data with {name}, n = 30: rejected", verdicts, "%", at_least=80)


def main() -> None:
    verbs = wick.GaussianModel(100, wick.fit(wick.demo_ensemble()).parameters)
    noise = wick.GaussianModel(8, {"mean": 0, "variance": 1}, "iid")
    cases: dict[str, tuple[Draw, dict[str, Any]]] = {
        "Gaussian, n = 800": (partial(MODEL.sample, 800), {}),
        "Gaussian, n = 30": (partial(MODEL.sample, 30), {}),
        "the same, simulations=0": (partial(MODEL.sample, 30), {"simulations": 0}),
        "five matrices": (partial(MODEL.sample, 5), {}),
        "the demo's parameters at D = 100, n = 30": (partial(verbs.sample, 30), {}),
        "family five, n = 30": (partial(noise.sample, 30), {"family": "five"}),
        "against the true model, n = 30": (partial(MODEL.sample, 30), {"model": MODEL}),
        "autocorrelation 0.9, n = 800": (time_series, {}),
        "the same, block_length=50": (time_series, {"block_length": 50}),
        "Student's t entries (5), n = 30": (heavy_tails, {}),
        "random scale, n = 30": (random_scale, {}),
    }
    with _pool() as pool:
        for name, (draw, keywords) in cases.items():
            rows, verdicts = rates(
                pool, draw, 150 if name.startswith("Gaussian, ") else 50, **keywords
            )
            print(f"| {name} | {rows:.1f}% | {verdicts:.1f}% |", flush=True)


if __name__ == "__main__":
    main()
