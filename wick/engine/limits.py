"""A forecast of the engine's work, so that what is too much is refused before it is done."""

from collections import Counter
from math import comb

from graphinv.errors import LimitError

MAX_DEGREE = 100
MAX_CONTRACTIONS = 60_000_000
MAX_TERMS = 10_000_000
_FIRST_SECOND = 3_000_000
_GROWING = 12  # Graphs with fewer edges are so few that many coincide, and the layers stop growing.


def check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"degree {degree} is past the limit of {MAX_DEGREE}")


class Forecast:
    """The work of a recursion as its layers come, in so many variables of each degree."""

    def __init__(self, means: int = 0, covariances: int = 0) -> None:
        # A graph has only some of the variables of several arrays, so count at most those of one.
        self._means, self._covariances = min(means, 2), min(covariances, 11)
        self._contractions, self._terms = Counter[int](), 0

    def add_values(self, degree: int, count: int) -> None:
        """Each value of a closed form may hold every monomial of its degree."""
        self._terms += count * sum(
            _multisets(self._means, degree - 2 * pairs) * _multisets(self._covariances, pairs)
            for pairs in range(degree // 2 + 1)
        )
        if self._terms > MAX_TERMS:
            raise LimitError(
                f"the closed form needs {self._terms:.1e} terms or more on the way, past the limit "
                f"of {MAX_TERMS:.0e}; ask for fewer at a time, for a smaller family, with some "
                "parameters zero, or for a number from a GaussianModel"
            )

    def add_contractions(self, edges: int, count: int) -> None:
        """The next layers grow by the ratio of the last ones.

        In the first second the forecast also allows for the layers after those, since a refusal
        should come then or not at all.
        """
        work = self._contractions
        work[edges] += count
        total, edges = min(work.total(), 1e300), min(work)
        if edges >= _GROWING and work[edges + 2]:
            ahead = (work[edges] + work[edges + 1]) * work[edges] / work[edges + 2]
            total += ahead * (edges / 3 if total < _FIRST_SECOND else 1)
        if total > MAX_CONTRACTIONS:
            raise LimitError(
                f"this needs about {total:.1e} contractions, past the limit of "
                f"{MAX_CONTRACTIONS:.0e}; ask for a lower degree or order, or for fewer observables"
            )


def _multisets(kinds: int, size: int) -> int:
    return comb(kinds + size - 1, size) if size else 1
