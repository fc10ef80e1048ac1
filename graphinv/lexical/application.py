"""Function application as a transformation: Victoria is "queen" applied to England."""

import numpy as np
import pandas as pd

from graphinv import io
from graphinv.ensemble.ensemble import Ensemble
from graphinv.errors import InputError
from graphinv.geometry import nearest
from graphinv.io.sheets import TableLike
from graphinv.lexical.analogies import nearest_words
from graphinv.lexical.ridge import Ridge, best_penalty
from graphinv.lexical.words import VectorsLike, as_vectors, distinct_rows, gather, require_rows

FEWEST_EXAMPLES = 3

_LAYOUT: dict[str, type] = {"function": str, "argument": str, "result": str}
_FREEDOMS = (0, 0.1, 0.3, 1)  # The penalty on S - I is that on T, over the square of this.


class Application:
    """``V(result) ~ T V(function) + S V(argument)``, fitted to (function, argument, result) rows.

    Ridge regression draws T towards 0 and S towards the identity. So a few examples give
    ``V(argument) + T V(function)``, the form of a role, and S departs from that as far as more
    examples support. Leaving out one example at a time decides how far, and the default penalty.

    Attributes:
        transformations: T and S, labelled ``function`` and ``argument``.
    """

    def __init__(
        self, examples: TableLike, vectors: VectorsLike, *, penalty: float | None = None
    ) -> None:
        self.vectors = as_vectors(vectors)
        self._rows = distinct_rows(io.read_table(examples, _LAYOUT), _LAYOUT, self.vectors)
        functions, arguments, results = gather(self.vectors, self._rows)
        if len(results) < FEWEST_EXAMPLES:
            raise InputError(
                f"got {len(results)} examples whose words all have vectors; "
                f"expected at least {FEWEST_EXAMPLES}"
            )
        fits = []
        for freedom in _FREEDOMS:
            problem = Ridge(np.hstack([functions, freedom * arguments]), results - arguments)
            chosen = best_penalty([problem], functions) if penalty is None else penalty
            fits.append((problem.left_out_residuals(chosen), problem, chosen, freedom))
        self._misses, problem, self.penalty, freedom = min(
            fits, key=lambda fit: np.sum(fit[0] ** 2)
        )
        T, change = np.hsplit(problem.solve(self.penalty), 2)
        S = np.eye(len(T)) + freedom * change
        self.transformations = Ensemble([T, S], ["function", "argument"])

    def apply(self, function: str, argument: str) -> np.ndarray:
        """The vector of `function` applied to `argument`."""
        T, S = self.transformations
        f, x = gather(self.vectors, require_rows(self.vectors, [function, argument]))
        return T @ f + S @ x

    def neighbors(self, function: str, argument: str, *, top: int = 10) -> pd.DataFrame:
        """The words nearest to `function` applied to `argument`, other than those two."""
        own = require_rows(self.vectors, [function, argument]).tolist()
        return nearest_words(self.vectors, self.apply(function, argument), top, own)

    def accuracy(self) -> pd.DataFrame:
        """How often an example's result is the nearest word, or among five, when it is left out.

        ``addition`` is ``V(function) + V(argument)``.
        """
        functions, arguments, results = gather(self.vectors, self._rows)
        guesses = {"transformations": results - self._misses, "addition": functions + arguments}
        records = []
        for guess in guesses.values():
            found, _ = nearest(guess, self.vectors.array, 5, exclude=self._rows[:2].T)
            hits = found == self._rows[2][:, None]
            records.append((hits[:, :1].sum() / len(hits), hits.sum() / len(hits), len(hits)))
        index = pd.Index(list(guesses), name="composition")
        return pd.DataFrame(records, index, ["first", "top_5", "examples"])
