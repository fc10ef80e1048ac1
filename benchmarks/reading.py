"""Reading and writing text, against PyArrow, NumPy, gensim and pandas."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from gensim.models import KeyedVectors
from pyarrow import csv
from scipy import sparse

import graphinv as gi
from benchmarks.harness import Row, best_time, cold_time, speed_up
from graphinv.ensemble.vectors import Vectors
from graphinv.io import save_table, save_vectors


def compare(
    work: str, ours: Callable[[], object], peer: Callable[[], object], at_least: float | None
) -> Row:
    np.testing.assert_array_equal(ours(), peer())
    return speed_up(work, best_time(ours), best_time(peer), at_least)


def word_matrices(path: Path, format: str) -> Iterator[Row]:
    stack = np.random.default_rng(0).normal(scale=0.1, size=(400, 100 * 100))
    line = " ".join([format] * stack.shape[1])
    with path.open("w") as file:
        for index, row in enumerate(stack):
            file.write(f"verb{index} {line % tuple(row.tolist())}\n")
    work = f"read 400 x 100 x 100 as text ({format})"
    yield speed_up(
        f"{work} in a new process, against np.loadtxt",
        cold_time("-c", f"import graphinv; graphinv.load({str(path)!r})"),
        cold_time("-c", f"import numpy; numpy.loadtxt({str(path)!r}, usecols=range(1, 10001))"),
    )
    # Its default blocks are too small for such long lines.
    reading = csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 25)
    options = reading, csv.ParseOptions(delimiter=" ")
    yield compare(
        f"{work}, against PyArrow's CSV reader",
        lambda: np.asarray(gi.load(path)).reshape(stack.shape),
        lambda: np.column_stack(csv.read_csv(path, *options).columns[1:]),
        at_least=1,
    )


def edge_list(path: Path) -> Row:
    edges = np.random.default_rng(4).integers(200_000, size=(2_000_000, 2))
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(path, index=False)

    def by_hand() -> int:
        codes, nodes = pd.factorize(pd.read_csv(path, dtype=str).to_numpy().ravel())
        ends = codes[::2], codes[1::2]
        return sparse.csr_array((np.ones(len(edges), bool), ends), (len(nodes),) * 2).nnz

    return compare(
        "read 2,000,000 arcs, against pandas and SciPy",
        lambda: gi.load(path, layout="arcs").blocks.nnz,
        by_hand,
        at_least=None,
    )


def matrix_files(folder: Path) -> Row:
    folder.mkdir()
    paths = [folder / f"subject{index}.csv" for index in range(60)]
    for path, matrix in zip(
        paths, np.random.default_rng(1).normal(size=(60, 200, 200)), strict=True
    ):
        np.savetxt(path, matrix, delimiter=",")
    return compare(
        "read a folder of 60 CSV files, D = 200, against np.loadtxt",
        lambda: np.asarray(gi.load(folder)),
        lambda: np.stack([np.loadtxt(path, delimiter=",") for path in paths]),
        at_least=None,
    )


def word_vectors(path: Path) -> Row:
    array = np.random.default_rng(2).normal(size=(50_000, 100)).round(5).astype(np.float32)
    save_vectors(path, Vectors(array, (f"word{index}" for index in range(len(array)))))
    return compare(
        f"read 50,000 x 100 word vectors ({path.suffix}), against gensim",
        lambda: np.asarray(gi.load_vectors(path), np.float32),
        lambda: KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin").vectors,
        at_least=2,
    )


def result_table(folder: Path) -> Row:
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(3000, 361))).rename(columns=str)
    table.insert(0, "label", [f"verb{index}" for index in range(len(table))])
    ours = best_time(lambda: save_table(folder / "ours.csv", table))
    peer = best_time(lambda: table.to_csv(folder / "peer.csv", index=False))
    assert pd.read_csv(folder / "ours.csv", float_precision="round_trip").equals(table)
    return speed_up("write 3,000 x 361 values as CSV, against pandas", ours, peer, at_least=2)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from word_matrices(folder / "verbs.txt", "%.6f")
        yield from word_matrices(folder / "verbs.txt", "%.17g")
        yield matrix_files(folder / "subjects")
        yield word_vectors(folder / "vectors.txt")
        yield word_vectors(folder / "vectors.bin")
        yield edge_list(folder / "edges.csv")
        yield result_table(folder)
