"""False alarms and power of `unusual`, `offsets` and `relations`, on data of known origin."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import graphinv as gi
from benchmarks.harness import DATA, Row
from graphinv.geometry import ObservableVectors, observable_vectors, unusual
from graphinv.lexical import offset_test
from graphinv.lexical.relations import RelationReport, relations, vector_relations

METRICS = ("diagonal", "mahalanobis")
RELATIONS = {"ANTONYMS": 110, "NONE": 2000, "SYNONYMS": 300}


def run() -> Iterator[Row]:
    yield from controls()
    yield from rounded_text()
    yield from offsets()
    yield from orderings()
    if DATA.is_dir():
        yield from references()


def references() -> Iterator[Row]:
    """The real data against the paper's authors' program, and against 20,000 random pairings."""
    folder = Path(__file__).parents[1] / "tests" / "reference"
    verbs, gaps = observable_vectors(gi.load(DATA / "verbs-object.npz")), []
    pairs, hypernyms = DATA / "SimVerb-3500.txt", DATA / "verb-hypernyms.tsv"
    for name, results in json.loads((folder / "relations.json").read_text())["results"].items():
        for metric, expected in results.items():
            report = relations(verbs, pairs, name, metric=metric, hypernyms=hypernyms)
            gaps += list(report.means["mean"] - pd.Series(expected["mean_cosine"]))
            gaps += list(report.tasks["full"] - pd.Series(expected["balanced_accuracy"]))
            gaps.append(report.hypernyms.at["all", "longer"] - expected["hypernym_longer"])
    yield Row("largest gap to the authors' program", np.abs(gaps).max(), "", at_most=1e-6)

    classes, gaps = json.loads((folder / "offsets.json").read_text())["classes"], []
    files = DATA / "glove-50d-subset.txt", DATA / "antonym-classes.tsv"
    for pairing, key in ("y", "permute_y"), ("all", "shuffle_all"):
        table = offset_test(*files, pairing=pairing)
        for title, expected in classes.items():
            found = table.loc[title, ["err", "null_mean", "null_sd"]]
            gaps += list(found / [expected["err"], expected[key]["mean"], expected[key]["sd"]] - 1)
    yield Row("largest gap to drawn pairings", 100 * np.abs(gaps).max(), "%", at_most=2.5)


def rate(work: str, fired: list, at_least: float | None = None) -> Row:
    """A share of trials. One with no lower bound counts false alarms."""
    detail = f"{np.sum(fired):,} of {np.size(fired):,}"
    return Row(work, 100 * np.mean(fired), "%", at_least, None if at_least else 8, detail)


def part(vectors: ObservableVectors, rows: np.ndarray) -> ObservableVectors:
    return replace(vectors, values=vectors.values[rows], labels=None)


def controls() -> Iterator[Row]:
    random = np.random.default_rng(0)
    pools = {
        "Gaussian entries": random.normal(size=(3000, 10, 10)),
        "Student's t(3) entries": random.standard_t(3, (3000, 10, 10)),
    }
    if DATA.is_dir():
        pools["verbs split at random"] = gi.load(DATA / "verbs-object.npz")
        pools["connectomes split at random"] = gi.load(
            DATA / "connectomes" / "train_FNC.csv", layout="upper"
        )
    for title, matrices in pools.items():
        vectors = observable_vectors(matrices)
        for metric in METRICS:
            fired = []
            for _ in range(60):
                order = random.permutation(len(vectors.values))
                few, rest = part(vectors, order[:30]), part(vectors, order[30:80])
                fired.append(unusual(rest, population=few, metric=metric, top=None)["p"] <= 0.05)
            yield rate(f"unusual, 30 controls, {metric}: {title}", fired)

    for metric in METRICS:
        tables = []
        for _ in range(20):
            few, rest = np.split(random.normal(size=(80, 10, 10)), [30])
            rest[:, 3] *= 2
            rest[:, :, 3] *= 2
            tables.append(unusual(rest, population=few, metric=metric, top=None, nodes=1))
        found = pd.concat(tables)
        yield rate(f"unusual, {metric}: one node of 10 doubled", list(found["p"] <= 0.05), 35)
        named = found.query("p <= 0.05")["nodes"] == "3"
        yield rate(f"unusual, {metric}: that node is named first", list(named), 80)


def rounded_text() -> Iterator[Row]:
    """The rows of a Laplacian add up to zero, but not once they are printed."""
    random, wrong = np.random.default_rng(0), []
    with TemporaryDirectory() as folder:
        for decimals in [3, 4, 6, 8] * 5:
            weights = random.normal(size=(100, 8, 8))
            weights += weights.mT
            exact = weights - np.eye(8) * weights.sum(axis=2, keepdims=True)
            np.savetxt(path := Path(folder, "a.txt"), exact.reshape(100, -1), f"%.{decimals}f")
            true, found = (
                observable_vectors(matrices).geometry("mahalanobis").rank
                for matrices in (exact, gi.load(path, layout="lines"))
            )
            wrong.append(true != found)
    yield rate("Laplacians as text have another rank than the exact ones", wrong)


def offsets() -> Iterator[Row]:
    random = np.random.default_rng(0)
    shapes = {
        "40 separate pairs": [(i, 40 + i) for i in range(40)],
        "60 towns in 20 states": [(i, 60 + i % 20) for i in range(60)],
        "10 chains of 4 pairs": [(i, i + 1) for i in range(50) if i % 5 < 4],
    }

    def fired(shape: list[tuple[int, int]], points: Callable[[], np.ndarray]) -> list[bool]:
        pairs = [(f"w{x}", f"w{y}") for x, y in shape]
        labels = [f"w{i}" for i in range(80)]
        tables = (offset_test(gi.Vectors(points(), labels), {"c": pairs}) for _ in range(200))
        return [table.at["c", "verdict"] == "shared offset" for table in tables]

    for title, shape in shapes.items():
        yield rate(f"offsets in noise: {title}", fired(shape, lambda: random.normal(size=(80, 50))))
    towns = shapes["60 towns in 20 states"]
    if DATA.is_dir():
        glove = np.asarray(gi.load_vectors(DATA / "glove-50d-subset.txt"))
        drawn = fired(towns, lambda: random.choice(glove, 80, replace=False))
        yield rate("offsets: random GloVe words as towns and states", drawn)
    shift = 0.25 * (np.arange(80) < 60)[:, None]
    drawn = fired(towns, lambda: random.normal(size=(80, 50)) + shift)
    yield rate("offsets: towns lie 0.25 deviations from their states", drawn, 70)


def simulated_report(random: np.random.Generator, rises: tuple[float, ...]) -> RelationReport:
    """Words of unequal likeness to all others, in pairs that favour some words.

    Pairs are drawn into a relation by their cosine, the more so the higher its figure in `rises`.
    """
    points = random.normal(size=(800, 12)) + random.exponential(0.7, (800, 1))
    units = points / np.linalg.norm(points, axis=1, keepdims=True)
    rows = []
    for (name, count), rise in zip(RELATIONS.items(), rises, strict=True):
        first, second = random.choice(random.choice(800, count // 2), (2, 4 * count))
        chance = np.exp(rise * np.sum(units[first] * units[second], axis=1)) * (first != second)
        kept = random.choice(4 * count, count, replace=False, p=chance / chance.sum())
        rows += [(f"w{first[p]}", f"w{second[p]}", name, random.uniform(0, 10)) for p in kept]
    vectors = gi.Vectors(points, [f"w{i}" for i in range(800)])
    return vector_relations(vectors, rows, hypernyms=[row[:2] for row in rows[-300:]])


def error_rows(title: str, reports: list[RelationReport]) -> Iterator[Row]:
    """The printed error over the true spread of a figure, and the same for the paper's error."""
    figures = {
        "mean cosine": [r.means.loc["SYNONYMS", ["mean", "error", "sem"]] for r in reports],
        "hypernym share": [r.hypernyms.loc["all", ["longer", "error", "sem"]] for r in reports],
        "Spearman correlation": [(r.spearman, r.spearman_error, np.nan) for r in reports],
    }
    for task, order in ("syn_vs_ant", ""), ("syn_vs_ant", "learnt_"), ("three_way", ""):
        columns = [order + name for name in ("split_mean", "error", "split_sem")]
        figures[f"{task} {columns[0]}"] = [r.tasks.loc[task, columns] for r in reports]
    for name, rows in figures.items():
        values, errors, papers = np.array(rows, float).T
        ratio, old = (np.sqrt(np.mean(e**2)) / values.std() for e in (errors, papers))
        detail = "" if np.isnan(old) else f"the paper's: {old:.2f}"
        yield Row(f"error over true spread, {title}: {name}", ratio, "", 0.75, 1.35, detail)


def orderings() -> Iterator[Row]:
    random = np.random.default_rng(0)
    cases = {"no order": (0, 0, 0), "only one step": (0, 0, 3), "both steps": (-1.5, 0, 1.5)}
    for title, rises in cases.items():
        reports = [simulated_report(random, rises) for _ in range(200)]
        fired = [report.verdict == "yes" for report in reports]
        yield rate(f"relations ordered: {title}", fired, 50 if title == "both steps" else None)
        if title != "only one step":
            yield from error_rows(title, reports)
    if DATA.is_dir():
        verbs = observable_vectors(gi.load(DATA / "verbs-object.npz"))
        pairs = gi.load_pairs(DATA / "SimVerb-3500.txt")
        hypernyms = pd.read_table(DATA / "verb-hypernyms.tsv")
        shuffled = (replace(verbs, values=random.permutation(verbs.values)) for _ in range(200))
        reports = [relations(vectors, pairs, hypernyms=hypernyms) for vectors in shuffled]
        yield rate("relations ordered: verbs shuffled", [r.verdict == "yes" for r in reports])
        yield from error_rows("verbs shuffled", reports)
