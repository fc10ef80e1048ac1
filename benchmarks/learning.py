"""Matrix skip-gram against PyTorch, and the other ways to make and test word vectors."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits
from torch.nn.functional import embedding, logsigmoid

import graphinv as gi
from benchmarks.harness import DATA, Row, best_time, cold_time, speed_up
from graphinv.lexical import embed_definitions, load_triples, offset_test, regression
from graphinv.lexical.constructions import by_word
from graphinv.lexical.negative_sampling import BATCH, Schedule, Trainer
from graphinv.lexical.triples import Examples


def run() -> Iterator[Row]:
    yield training("200 verbs, D = 100", *random_triples(200, 100))
    if DATA.is_dir():
        files = DATA / "svo-triples.tsv", DATA / "glove-50d-subset.txt"
        yield training("real triples, D = 50", load_triples(files[0]), gi.load_vectors(files[1]))
    yield ridge()
    yield offsets()
    yield from definitions()


def zipf(random: np.random.Generator, words: int, shape: int | tuple[int, ...]) -> np.ndarray:
    weights = 1 / np.arange(1, words + 1)
    return np.char.add("w", random.choice(words, shape, p=weights / weights.sum()).astype(str))


def random_triples(verbs: int, D: int) -> tuple[pd.DataFrame, gi.Vectors]:
    random = np.random.default_rng(0)
    sizes = {"subject": 5000, "verb": verbs, "object": 5000}
    table = load_triples({column: zipf(random, size, 60_000) for column, size in sizes.items()})
    return table, gi.Vectors(random.normal(size=(5000, D)), [f"w{i}" for i in range(5000)])


def training(title: str, table: pd.DataFrame, vectors: gi.Vectors) -> Row:
    """The peer gets its samples and the shared first matrix from our trainer, at our cost."""
    trainer = Trainer(Examples(table, vectors, min_count=10), Schedule())
    arguments, contexts = torch.tensor(trainer.arguments), torch.tensor(trainer.contexts)
    signs = torch.tensor([1.0, -1.0])
    theirs = []

    def minibatches() -> None:
        theirs.clear()
        first = torch.tensor(trainer.fit(None, 1))
        for word in trainer.examples.spans:
            ((samples, rate, _),) = trainer.stages(word, trainer.schedule.epochs)
            matrix = first.clone().requires_grad_()
            for step, batch in enumerate(torch.tensor(samples).split(BATCH)):
                images = embedding(batch[:, 0], arguments) @ matrix.T
                scores = (embedding(batch[:, 1:], contexts) * images[:, None]).sum(-1)
                (gradient,) = torch.autograd.grad(logsigmoid(signs * scores).sum(), matrix)
                matrix.data.add_(gradient, alpha=rate * (1 - step * BATCH / len(samples)))
            theirs.append(matrix.data.numpy())

    torch.set_num_threads(1)
    ours = np.asarray(trainer.train(1)) * trainer.unit
    our_time, peer_time = best_time(lambda: trainer.train(1), 2), best_time(minibatches, 2)
    np.testing.assert_allclose(theirs, ours, atol=1e-3 * np.abs(ours).max())
    return speed_up(f"skip-gram, {title}, against PyTorch minibatches", our_time, peer_time, 5)


def ridge() -> Row:
    """From triples to matrices, with the penalty chosen among 15 by leaving one out."""
    table, vectors = random_triples(1000, 50)
    examples = Examples(table, vectors, min_count=10)
    problems = [(x, sums / counts[:, None]) for x, sums, counts in by_word(examples, "")]
    penalty = regression(table, vectors).settings["penalty"]
    with threadpool_limits(1):
        ours = best_time(lambda: regression(table, vectors))
        search = RidgeCV(np.logspace(-2, 5, 15), fit_intercept=False)
        peer = best_time(lambda: [search.fit(x, y) for x, y in problems])
    first = RidgeCV([penalty], fit_intercept=False).fit(*problems[0]).coef_
    np.testing.assert_allclose(regression(table, vectors, penalty=penalty)[0], first, atol=1e-12)
    return speed_up("regression, 1,000 verbs, against scikit-learn's RidgeCV", ours, peer, 2)


def offsets() -> Row:
    """Exact moments and the flip test, against drawing as many pairings as there are flips."""
    random, classes, k = np.random.default_rng(0), 10, 60
    points = random.normal(size=(classes, 2, k, 300))
    words = np.arange(classes * 2 * k).astype(str).reshape(classes, 2, k)
    vectors = gi.Vectors(points.reshape(-1, 300), words.ravel())
    pairs = {str(title): list(zip(*sides, strict=True)) for title, sides in enumerate(words)}
    moments = np.empty((classes, 2))

    def by_drawing() -> None:
        for title, (x, y) in enumerate(points):
            x, y = x - x.mean(axis=0), y - y.mean(axis=0)
            orders = random.permuted(np.tile(np.arange(k), (10_000, 1)), axis=1)
            errors = np.vdot(x, x) + np.vdot(y, y) - 2 * (x @ y.T)[np.arange(k), orders].sum(axis=1)
            moments[title] = errors.mean(), errors.std()
            signs = random.choice([-1.0, 1.0], (10_000, k))
            np.square(signs @ (x - y)).sum(axis=1)

    with threadpool_limits(1):
        ours, peer = best_time(lambda: offset_test(vectors, pairs)), best_time(by_drawing)
    exact = offset_test(vectors, pairs)[["null_mean", "null_sd"]]
    np.testing.assert_allclose(moments, exact, rtol=0.04)
    return speed_up("offset test, against 10,000 pairings and flips in NumPy", ours, peer, 2)


def definitions() -> Iterator[Row]:
    size = 100_000
    texts = map(" ".join, zipf(np.random.default_rng(0), size, (size, 12)).tolist())
    table = pd.DataFrame({"word": [f"w{i}" for i in range(size)], "definition": list(texts)})
    seconds = best_time(lambda: embed_definitions(table))
    yield Row("embed 100,000 definitions", seconds, "s", at_most=20)
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "definitions.tsv"), Path(folder, "vectors.txt")
        table.to_csv(source, sep="\t", index=False)
        seconds = cold_time("-m", "graphinv", "embed", source, "-o", target)
    yield Row("graphinv embed, 100,000 definitions, file to file", seconds, "s", at_most=30)
