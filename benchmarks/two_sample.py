"""The comparison of two groups: false alarms, power, and speed against SciPy's permutation test."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.signal
import scipy.stats

import graphinv as gi
import wick
from benchmarks.harness import DATA, Row, best_time, speed_up

TRIALS = 200
SHAPE = (30, 8, 8)
Pair = Callable[[np.random.Generator], tuple]


def series(rng: np.random.Generator) -> np.ndarray:
    return scipy.signal.lfilter([1], [1, -0.9], rng.normal(size=(900, 5, 5)), axis=0)[100:]


def subjects(rng: np.random.Generator) -> np.ndarray:
    return rng.normal(size=(10, 8, 8)).repeat(3, axis=0) + 0.5 * rng.normal(size=SHAPE)


def repeated(rng: np.random.Generator, shift: float) -> tuple:
    subject = rng.normal(size=SHAPE)
    return tuple(subject + 0.2 * rng.normal(size=SHAPE) + s * np.eye(8) for s in (0, shift))


def halves(ensemble: gi.Ensemble) -> Pair:
    return lambda rng: tuple(map(ensemble.__getitem__, np.split(rng.permutation(len(ensemble)), 2)))


def cases() -> Iterator[tuple[str, bool, Pair, dict]]:
    def against_normal(draw: Callable[[np.random.Generator], np.ndarray]) -> Pair:
        return lambda rng: (rng.normal(size=SHAPE), draw(rng))

    yield "Gaussian", False, against_normal(lambda rng: rng.normal(size=SHAPE)), {}
    yield (
        "Cauchy, 10 against 50",
        False,
        lambda r: np.split(r.standard_cauchy((60, 8, 8)), [10]),
        {},
    )
    yield "pairs", False, lambda rng: repeated(rng, 0), {"paired": True}
    clusters = {"clusters": np.arange(60) // 3}
    yield "three from each subject", False, lambda r: (subjects(r), subjects(r)), clusters
    yield "autocorrelation 0.9, n = 800", False, lambda rng: (series(rng), series(rng)), {}
    yield "random halves of the demo", False, halves(wick.demo_ensemble()[:120]), {}
    if (folder := DATA / "connectomes").is_dir():
        everyone = gi.load(folder / "train_FNC.csv", layout="upper", diagonal=1)
        labels = np.loadtxt(folder / "train_labels.csv", str, delimiter=",", skiprows=1)
        yield (
            "random halves of 46 connectomes",
            False,
            halves(everyone[labels[labels[:, 1] == "0", 0]]),
            {},
        )
    yield "10% larger entries", True, against_normal(lambda r: 1.1 * r.normal(size=SHAPE)), {}
    few = against_normal(lambda r: 1.5 * r.normal(size=SHAPE))
    yield "50% larger entries, 6 against 6", True, lambda r: [s[:6] for s in few(r)], {}
    yield "Laplace entries", True, against_normal(lambda r: r.laplace(0, 0.5**0.5, SHAPE)), {}
    yield "pairs, diagonal raised by 0.1", True, lambda rng: repeated(rng, 0.1), {"paired": True}


def run() -> Iterator[Row]:
    for name, differ, draw, settings in cases():
        rng = np.random.default_rng(0)
        tests = (
            wick.two_sample(*draw(rng), permutations=199, seed=t, **settings) for t in range(TRIALS)
        )
        verdicts = [table.attrs["verdict"] for table in tests]
        rate = 100 * np.mean([verdict["significant"] is True for verdict in verdicts])
        entries = np.mean([(verdict["entries_p"] or 1) < 0.05 for verdict in verdicts])
        yield Row(name, rate, "%", at_most=None if differ else 9, detail=f"entries {entries:.1%}")

    a, b = np.random.default_rng(0).normal(size=(2, 100, 20, 20))
    observables = gi.observables(max_degree=4)

    def largest_t(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        x, y = (values[rows.astype(int)] for rows in (x, y))
        return abs(scipy.stats.ttest_ind(x, y, axis=-2, equal_var=False).statistic).max(axis=-1)

    values = gi.evaluate(observables, np.concatenate([a, b]))
    rows = np.arange(200).reshape(2, 100)
    ours = best_time(lambda: wick.two_sample(a, b, observables))
    peer = best_time(
        lambda: scipy.stats.permutation_test(
            rows, largest_t, n_resamples=4999, batch=50, vectorized=True, alternative="greater"
        )
    )
    yield speed_up("100 against 100, D = 20, over `scipy.stats.permutation_test`", ours, peer, 2)
