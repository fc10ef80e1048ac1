"""Tables of (subject, verb, object) or (adjective, noun, context), as examples for each word."""

import numpy as np
import pandas as pd

from graphinv import io
from graphinv._support.messages import listing
from graphinv._support.progress import log
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.io.sheets import TableLike
from graphinv.lexical import words
from graphinv.lexical.words import VectorsLike, as_vectors, one_spelling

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
    _, owner, _ = slots(table)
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
    return table[counts > 0].copy()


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


def slots(table: pd.DataFrame, argument: str | None = None) -> tuple[str, str, str]:
    """The columns of the argument, of the word that owns the matrix, and of the context."""
    argument = argument or ("object" if "verb" in table else "noun")
    return argument, *SLOTS[argument]


class Examples:
    """A table from `load_triples` as vectors. What could not be used is reported.

    Words whose counts add up to less than `min_count` are `skipped`.

    Attributes:
        pairs: Each word's distinct pairs in turn, as a row of `arguments` and one of `contexts`.
            Their order ignores the table's.
        counts: How often each pair occurs.
        spans: Each word's part of `pairs`.
        context_rows: The row of each context in the word vectors.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        vectors: VectorsLike,
        contexts: VectorsLike | None = None,
        argument: str | None = None,
        min_count: int = 0,
    ) -> None:
        argument, owner, context = slots(table, argument)
        vectors = as_vectors(vectors)
        contexts = vectors if contexts is None else as_vectors(contexts)
        self.argument, self.D = argument, vectors.shape[1]
        if contexts.shape[1] != self.D:
            raise InputError(
                f"got vectors of mixed length: {self.D} for the arguments, and "
                f"{contexts.shape[1]} for what the matrices map them to"
            )
        rows = {argument: words.find_rows(vectors.index, table[argument])}
        rows[context] = words.find_rows(contexts.index, table[context])
        usable = words.usable_rows(table, rows)

        totals = (table["count"] * usable).groupby(table[owner]).sum()
        skipped = totals[totals < max(min_count, 1)]
        if len(skipped) == len(totals):
            raise InputError(
                f"no {owner} has the minimum count of {min_count:g}; "
                f"the commonest, {totals.idxmax()!r}, has {totals.max():g}"
            )
        self.skipped = skipped.astype(int).to_dict()
        if self.skipped and min_count:
            log.info(
                f"No matrix for {len(skipped):,} of {len(totals):,} {owner}s, which have too "
                f"little data (the minimum count is {min_count:g}): {listing(self.skipped)}"
            )

        kept = table.assign(**rows)[usable & ~table[owner].isin(skipped.index)]
        counts = kept.groupby([owner, argument, context])["count"].sum()
        owners, *pairs = counts.index.codes
        labels, argument_rows, self.context_rows = counts.index.levels
        bounds = np.searchsorted(owners, range(len(labels) + 1))
        self.spans = {word: slice(*bounds[w : w + 2]) for w, word in enumerate(labels)}
        self.pairs, self.counts = np.column_stack(pairs).astype(np.intp), counts.to_numpy()
        self.arguments = words.gather(vectors, argument_rows.to_numpy())
        self.contexts = words.gather(contexts, self.context_rows.to_numpy())

    def totals(self, column: int) -> np.ndarray:
        """How often each argument (column 0) or each context (column 1) occurs."""
        return np.bincount(self.pairs[:, column], self.counts)


class WordMatrices(Ensemble):
    """An `Ensemble` of learnt matrices, labelled by word in alphabetical order.

    `skipped` maps each word that had too little data, and so has no matrix, to its count.
    `settings` records how the matrices were made, including a penalty that was chosen.
    """

    def __init__(self, matrices: np.ndarray, examples: Examples, **settings: float) -> None:
        super().__init__(matrices, list(examples.spans))
        self.skipped = examples.skipped
        self.settings = {"argument": examples.argument, **settings}
