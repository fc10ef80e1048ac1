"""Geometries, searches and the lexical tasks, against SciPy and scikit-learn."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.spatial.distance import cosine
from scipy.stats import spearmanr
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import graphinv as gi
from benchmarks.harness import DATA, Row, best_time, cold_time, speed_up
from graphinv.geometry import Geometry, ObservableVectors, nearest, observable_vectors
from graphinv.lexical.relations import relations
from graphinv.lexical.relations.pairs import RELATIONS, TASKS
from graphinv.lexical.relations.tasks import divide


def _random_words(words: int, pairs: int) -> tuple[gi.Ensemble, pd.DataFrame]:
    random = np.random.default_rng(0)
    labels = np.array([f"w{number}" for number in range(words)])
    table = {
        "first": random.choice(labels, pairs),
        "second": random.choice(labels, pairs),
        "relation": random.choice(list(RELATIONS), pairs),
        "rating": random.uniform(0, 10, pairs).round(2),
    }
    return gi.Ensemble(random.normal(size=(words, 10, 10)), labels), pd.DataFrame(table)


def _tasks_with_scikit_learn(vectors: ObservableVectors, pairs: pd.DataFrame) -> dict[str, float]:
    """The means, the correlation, and the two-class tasks in the paper's order only."""
    point = dict(zip(vectors.labels, StandardScaler().fit_transform(vectors.values), strict=True))
    words = zip(pairs["first"], pairs["second"], strict=True)
    table = pairs.assign(cosine=[1 - cosine(point[a], point[b]) for a, b in words])
    results = table.groupby("relation")["cosine"].mean().to_dict()
    results["spearman"] = spearmanr(table["cosine"], table["rating"]).statistic
    for task, classes in TASKS.items():
        if len(classes) > 2:
            continue
        part = table[table["relation"].isin(classes[0] + classes[1])]
        x, y = part["cosine"].to_numpy(), part["relation"].isin(classes[1]).to_numpy()
        splits = StratifiedShuffleSplit(20, train_size=0.65, random_state=0).split(x, y)
        for training, test in [*splits, (slice(None), slice(None))]:
            low, high = x[training][~y[training]], x[training][y[training]]
            bound = divide(low.mean(), low.std(), high.mean(), high.std())
            results[task] = balanced_accuracy_score(y[test], x[test] > bound)
    return results


def _tasks() -> Row:
    words, pairs = _random_words(827, 3500)
    vectors = observable_vectors(words)
    report, expected = relations(vectors, pairs), _tasks_with_scikit_learn(vectors, pairs)
    found = {**report.means["mean"], **report.tasks["full"], "spearman": report.spearman}
    np.testing.assert_allclose([found[name] for name in expected], [*expected.values()], atol=1e-4)
    ours = best_time(lambda: relations(vectors, pairs))
    peer = best_time(lambda: _tasks_with_scikit_learn(vectors, pairs))
    return speed_up("Lexical tasks on 3,500 pairs, against SciPy and scikit-learn", ours, peer, 2)


def _mahalanobis(n: int, k: int, collinear: bool) -> Row:
    """An inverted covariance loses most digits on collinear values, so there the peer is an SVD."""
    random = np.random.default_rng(0)
    values = random.normal(size=(n, k))
    if collinear:  # as much as pimo28 is on word matrices
        values = values * np.geomspace(1, 1e-6, k) @ np.linalg.qr(random.normal(size=(k, k)))[0]

    def ours() -> np.ndarray:
        return Geometry(values, "mahalanobis").length(values) ** 2

    def peer() -> np.ndarray:
        if not collinear:
            return EmpiricalCovariance().fit(values).mahalanobis(values)
        points = PCA(whiten=True, svd_solver="full").fit_transform(values)
        return np.einsum("ij,ij->i", points, points) * n / (n - 1)

    np.testing.assert_allclose(ours(), peer())
    kind, name = ("collinear", "PCA") if collinear else ("independent", "EmpiricalCovariance")
    work = f"Mahalanobis lengths, {n:,} x {k} {kind} values, against scikit-learn's {name}"
    return speed_up(work, best_time(ours), best_time(peer))


def _nearest(queries: int, n: int) -> Row:
    points = np.random.default_rng(0).normal(size=(n, 50))

    def ours() -> np.ndarray:
        return nearest(points[:queries], points)[0]

    def peer() -> np.ndarray:
        search = NearestNeighbors(n_neighbors=10, metric="cosine").fit(points)
        return search.kneighbors(points[:queries], return_distance=False)

    np.testing.assert_array_equal(ours(), peer())
    work = f"10 nearest of {n:,} vectors for {queries:,} of them, against scikit-learn"
    return speed_up(work, best_time(ours), best_time(peer), 2)


def _command(work: str, *arguments: str | Path, at_most: float | None = None) -> Row:
    return Row(f"{work}, cold", cold_time("-m", "graphinv", *arguments), "s", at_most=at_most)


def run() -> Iterator[Row]:
    yield _tasks()
    for n, k in (827, 28), (5000, 361):
        yield from (_mahalanobis(n, k, collinear) for collinear in (False, True))
    yield from (_nearest(queries, n) for queries, n in [(1, 400_000), (1000, 50_000)])

    controls, patients = np.random.default_rng(0).normal(size=(2, 500, 30, 30))
    seconds = best_time(
        lambda: gi.unusual(patients, metric="mahalanobis", population=controls, nodes=3)
    )
    yield Row("`unusual` with nodes, 500 matrices against 500 controls", seconds, "s", at_most=2)

    with TemporaryDirectory() as folder:
        words, pairs = _random_words(20_000, 1_000_000)
        matrices, table = Path(folder, "words.npz"), Path(folder, "pairs.tsv")
        np.savez(matrices, matrices=np.asarray(words), labels=words.labels)
        pairs.to_csv(table, sep="\t", index=False)
        million = "relations", matrices, "--pairs", table
        yield _command("`graphinv relations`, a million pairs", *million, at_most=10)

    if DATA.is_dir():
        verbs = DATA / "verbs-object.npz"
        one = ["relations", verbs, "--pairs", DATA / "SimVerb-3500.txt"]
        whole = [*one, "--sweep", "--random-subsets", "5", "--mix", DATA / "verbs-subject.npz"]
        whole += ["--hypernyms", DATA / "verb-hypernyms.tsv"]
        whole += ["--vectors", DATA / "verb-vectors.txt"]
        yield _command("`graphinv unusual`, 827 verbs", "unusual", verbs)
        yield _command("`graphinv relations`, 827 verbs", *one)
        yield _command("`graphinv relations --sweep`, 200 runs and baselines", *whole, at_most=10)
