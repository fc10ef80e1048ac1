"""Every command from a cold process, on a small and a large generated input."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import graphinv as gi
from benchmarks.harness import Row, cold_time, duration


class Size(NamedTuple):
    matrices: int
    D: int
    words: int
    rows: int
    degree: int


SMALL, LARGE = Size(60, 12, 300, 3000, 3), Size(2500, 90, 40_000, 300_000, 5)

WORDS = "vectors.txt --triples triples.tsv"
COMMANDS = [
    "graphinv count --max-degree {degree}",
    "graphinv enumerate --max-degree {degree} --names M,N -o graphs.csv",
    "graphinv draw --degree {degree} --connected -o sheet.png",
    "graphinv evaluate stack.npz --max-degree {degree} -o values.csv",
    "graphinv evaluate wide.npy --max-degree {degree} -o values.parquet",
    "graphinv evaluate stack.npz --degree 3 --connected --free -o nodes.parquet",
    "graphinv evaluate triangles.csv --layout upper --diagonal 1 -o values.csv",
    "graphinv subgraphs edges.tsv --layout edges --vertices 4 --induced",
    "graphinv neighbors stack.npz w7 --max-degree {degree}",
    "graphinv unusual stack.npz --max-degree {degree} --metric mahalanobis",
    "graphinv relations stack.npz --pairs pairs.tsv",
    "graphinv learn vectors sentences.txt -o learnt.txt",
    "graphinv learn kronecker triples.tsv --vectors vectors.txt -o learnt.npz",
    "graphinv learn regression triples.tsv --vectors vectors.txt -o learnt.npz",
    "graphinv learn skipgram triples.tsv --vectors vectors.txt -o learnt.npz",
    "graphinv learn compare triples.tsv --vectors vectors.txt",
    "graphinv offsets vectors.txt --pairs classes.tsv",
    "graphinv analogy vectors.txt w1 - w2 + w3",
    "graphinv embed definitions.tsv -o learnt.txt",
    f"graphinv roles fit {WORDS} -o roles.npz",
    f"graphinv roles test {WORDS}",
    "wick expect --degree {degree} -o formulas.tex",
    "wick fit stack.npz -o model.json",
    "wick sample model.json -n {matrices} -o drawn.npz",
    "wick distance model.json model.json",
    "wick expect ij,ij --interaction ij,kj,kl,il --order 3 --model model.json",
    "wick two-sample stack.npz drawn.npz",
    "wick gaussianity A=wide.npy b=bias.npy --spaces A(out,in)b(out)",
    "wick gaussianity stack.npz",
    "wick gaussianity stack.npz -o report.html",
]


def write_inputs(size: Size) -> None:
    generator = np.random.default_rng(0)
    words = np.array([f"w{number}" for number in range(size.words)])

    def table(name: str, header: str, *columns: np.ndarray) -> None:
        lines = [header, *map("\t".join, zip(*columns, strict=True))]
        Path(name).write_text("\n".join(lines).lstrip() + "\n", "utf-8")

    def drawn(among: int, count: int) -> np.ndarray:
        """Words whose frequencies fall off as they do in text."""
        return words[(among ** generator.random(count)).astype(int) - 1]

    def phrases(count: int) -> np.ndarray:
        return np.array([" ".join(row) for row in drawn(size.words, 12 * count).reshape(-1, 12)])

    stack = generator.normal(size=(size.matrices, size.D, size.D))
    gi.save("stack.npz", gi.Ensemble(stack, words[: size.matrices].tolist()))
    gi.save_vectors("vectors.txt", gi.Vectors(generator.normal(size=(size.words, 50)), list(words)))
    np.save("wide.npy", stack[:, : size.D // 3])
    np.save("bias.npy", stack[:, -1, : size.D // 3])
    np.savetxt("triangles.csv", stack[:, *np.triu_indices(size.D, 1)], "%.6f", ",")
    table("edges.tsv", "from\tto", drawn(size.words, size.rows), generator.choice(words, size.rows))
    relations = generator.choice(["synonyms", "antonyms", "none"], size.rows)
    verbs = [drawn(size.matrices, size.rows) for _ in range(3)]
    nouns = [drawn(size.words, size.rows) for _ in range(2)]
    table("pairs.tsv", "word1\tword2\trelation", verbs[0], verbs[1], relations)
    table("triples.tsv", "subject\tverb\tobject", nouns[0], verbs[2], nouns[1])
    table("classes.tsv", "class\tx\ty", drawn(30, size.words // 4), *words.reshape(4, -1)[:2])
    table("definitions.tsv", "word\tdefinition", words, phrases(size.words))
    table("sentences.txt", "", phrases(size.rows // 5))


def times(size: Size, runs: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs(size)
        arguments = [command.format(**size._asdict()).split() for command in COMMANDS]
        return [
            min(cold_time("-m", *words, budget=0.01) for _ in range(runs)) for words in arguments
        ]


def run() -> Iterator[Row]:
    # The small inputs run twice, since a first run may compile.
    for command, small, large in zip(COMMANDS, times(SMALL, 2), times(LARGE, 1), strict=True):
        work = f"`{command.format(**LARGE._asdict())}`"
        yield Row(work, large, "s", detail=f"{duration(small)} on the small input")
