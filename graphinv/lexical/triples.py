"""Tables of (subject, verb, object) or (adjective, noun, context), as examples for each word."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical.words import (
    VectorsLike,
    as_vectors,
    find_rows,
    gather,
    one_spelling,
    usable_rows,
)

MIN_COUNT = 10
VERBS: dict[str, type] = {"subject": str, "verb": str, "object": str, "count": float}
ADJECTIVES: dict[str, type] = {"adjective": str, "noun": str, "context": str, "count": float}

# For each column that a matrix may act on: the word that owns the matrix, and the context.
SLOTS = {
    "object": ("verb", "subject"),
    "subject": ("verb", "object"),
    "noun": ("adjective", "context"),
}
ALIASES = {
    "subject": ["subj", "agent"],
    "object": ["obj", "patient"],
    "adjective": ["adj"],
    "count": ["counts", "frequency", "freq", "occurrences", "n"],
}


class WordMatrices(Ensemble):
    """An `Ensemble` of learnt matrices, labelled by word in alphabetical order.

    `skipped` maps each word that had too little data, and so has no matrix, to its count.
    `settings` records how the matrices were made, including a penalty that was chosen.
    """

    def __init__(self, matrices: np.ndarray, examples: "Examples", **settings: float) -> None:
        super().__init__(matrices, examples.words)
        self.skipped = examples.skipped
        self.settings = {"argument": examples.argument, **settings}


def load_triples(
    source: TableLike, argument: str | None = None, *, needs_context: bool = True
) -> pd.DataFrame:
    """A checked table of (subject, verb, object, count) or (adjective, noun, context, count).

    `source` is a file, a DataFrame or a list of rows. Without column names it holds verbs, unless
    `argument` is ``"noun"``. Counts are 1 where there is no such column.
    """
    if argument is not None and argument not in SLOTS:
        raise InputError(f"got the argument {argument!r}; expected one of {listing(SLOTS)}")
    layouts = [ADJECTIVES, VERBS] if argument == "noun" else [VERBS, ADJECTIVES]
    optional = ["count"]
    if not needs_context:
        optional += [SLOTS[slot][1] for slot in ([argument] if argument else ["object", "noun"])]
    table = io.read_table(source, layouts, optional=optional, aliases=ALIASES)
    if argument is not None and argument not in table:
        raise InputError(f"the triples have no {argument}; their columns are {listing(table)}")
    owner = SLOTS[default_argument(table)][0]
    table[owner] = one_spelling(table[owner])
    if "count" not in table:
        log.info("The triples have no count column, so each row counts once")
        return table.assign(count=1.0)
    # A fraction is most likely 1.200 with a point for thousands.
    counts = table["count"]
    if len(faulty := table[(counts < 0) | (counts != counts.round())]):
        *words, count = faulty.iloc[0]
        raise InputError(
            f"{' '.join(words)!r} has the count {count:g}; expected a whole number, 0 or more, "
            "with no mark for thousands"
        )
    if not counts.any():
        raise InputError("the table has no row with a count above 0")
    return table[counts > 0]


def split_triples(
    triples: TableLike, held_out: float = 0.1, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A training part and a held-out part, with all the rows of any one triple on one side."""
    if not 0 < held_out < 1:
        raise InputError(f"the held-out share must lie between 0 and 1, not {held_out}")
    table = load_triples(triples)
    table = table.groupby(list(table.columns[:-1]), as_index=False).sum()
    # Spellings that share a vector would put a test triple into the training part.
    triple = table.groupby([one_spelling(table[name]) for name in table.columns[:-1]]).ngroup()
    count = triple.max() + 1
    size = round(held_out * count)
    if not 0 < size < count:
        raise InputError(f"{count} distinct triples are too few to hold out {held_out:.0%}")
    chosen = np.random.default_rng(seed).permutation(count)[triple] < size
    return table[~chosen], table[chosen]


@dataclass(frozen=True)
class Examples:
    """The distinct (argument, context) pairs of each word, in an order that ignores the table's.

    Word w owns ``pairs[starts[w]:starts[w + 1]]`` and the same part of `counts`. A pair holds a
    row of `arguments` and a row of `contexts`, which `context_rows` traces to the word vectors.
    """

    argument: str
    words: list[str]
    starts: np.ndarray
    pairs: np.ndarray
    counts: np.ndarray
    arguments: np.ndarray
    contexts: np.ndarray
    context_rows: np.ndarray
    skipped: dict[str, int]

    @property
    def D(self) -> int:
        return self.arguments.shape[1]

    def spans(self) -> Iterator[slice]:
        return map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist())

    def totals(self, column: int) -> np.ndarray:
        """How often each argument (column 0) or each context (column 1) occurs."""
        return np.bincount(self.pairs[:, column], self.counts)

    def by_word(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each word: its distinct arguments, the sum of the contexts of each, and its count."""
        from scipy.sparse import csr_array

        fresh = np.diff(self.pairs[:, 0], prepend=-1) != 0
        fresh[self.starts[:-1]] = True
        firsts = np.flatnonzero(fresh)
        seen = csr_array((self.counts, self.pairs[:, 1], np.append(firsts, len(fresh))))
        counts = np.add.reduceat(self.counts, firsts)
        bounds = np.searchsorted(firsts, self.starts).tolist()
        for span in map(slice, bounds[:-1], bounds[1:]):
            arguments = self.arguments[self.pairs[firsts[span], 0]]
            yield arguments, seen[span] @ self.contexts, counts[span]


def default_argument(table: pd.DataFrame) -> str:
    return "object" if "verb" in table else "noun"


def collect_examples(
    table: pd.DataFrame,
    vectors: VectorsLike,
    contexts: VectorsLike | None,
    argument: str | None,
    min_count: int | None,
) -> Examples:
    """Look up the words of a table from `load_triples`, and say what could not be used.

    Words whose counts add up to less than `min_count` get no matrix. Tests of matrices give None.
    """
    argument = argument or default_argument(table)
    owner, context = SLOTS[argument]
    vectors = as_vectors(vectors)
    contexts = vectors if contexts is None else as_vectors(contexts)
    if vectors.shape[1] != contexts.shape[1]:
        raise InputError(
            f"got vectors of mixed length: {vectors.shape[1]} for the arguments, and "
            f"{contexts.shape[1]} for what the matrices map them to"
        )
    rows = {argument: find_rows(vectors.index, table[argument])}
    rows[context] = find_rows(contexts.index, table[context])
    usable = usable_rows(table, rows)

    owners, words = pd.factorize(table[owner], sort=True)
    counts = table["count"].to_numpy()
    totals = np.bincount(owners, counts * usable)
    enough = (totals >= (min_count or 0)) & (totals > 0)
    if not enough.any():
        raise InputError(
            f"no {owner} has the minimum count of {min_count:g}; "
            f"the commonest, {words[totals.argmax()]!r}, has {totals.max():g}"
        )
    skipped = dict(zip(words[~enough].tolist(), map(int, totals[~enough]), strict=True))
    if skipped and min_count is not None:
        log.info(
            f"No matrix for {len(skipped):,} of {len(words):,} {owner}s, which have too little "
            f"data (the minimum count is {min_count:g}): {listing(skipped)}"
        )

    kept = usable & enough[owners]
    argument_codes, argument_rows = pd.factorize(rows[argument][kept], sort=True)
    context_codes, context_rows = pd.factorize(rows[context][kept], sort=True)
    shape = len(words), len(argument_rows), len(context_rows)
    keys = np.ravel_multi_index((owners[kept], argument_codes, context_codes), shape)
    keys, places = np.unique(keys, return_inverse=True)
    owners, *pairs = np.unravel_index(keys, shape)
    return Examples(
        argument,
        words[enough].tolist(),
        np.append(np.searchsorted(owners, np.flatnonzero(enough)), len(keys)),
        np.column_stack(pairs).astype(np.int32),
        np.bincount(places, counts[kept]),
        gather(vectors, argument_rows),
        gather(contexts, context_rows),
        context_rows,
        skipped,
    )
