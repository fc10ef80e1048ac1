"""Estimates of the engine's work, so that what is too much is refused before it is done."""

from collections.abc import Mapping

from graphinv.errors import LimitError

MAX_DEGREE = 100
MAX_CONTRACTIONS = 60_000_000
_FIRST_SECOND = 3_000_000
_GROWING = 12  # Graphs with fewer edges are so few that many coincide, and the layers stop growing.


def check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"degree {degree} is past the limit of {MAX_DEGREE}")


def check_contractions(work: Mapping[int, int]) -> None:
    """Refuse on the contractions of the layers so far, by number of edges, and those ahead.

    The next layers grow by the ratio of the last ones. In the first second the forecast also
    allows for the layers after those, since a refusal should come then or not at all.
    """
    total, edges, ahead = sum(work.values()), min(work), 0.0
    if edges >= _GROWING and work.get(edges + 2):
        ahead = (work[edges] + work.get(edges + 1, 0)) * work[edges] / work[edges + 2]
    contractions = min(total, 1e300) + ahead * (edges / 3 if total < _FIRST_SECOND else 1)
    if contractions > MAX_CONTRACTIONS:
        raise LimitError(
            f"this needs about {contractions:.1e} contractions, past the limit of "
            f"{MAX_CONTRACTIONS:.0e}; ask for a lower degree or order, or for fewer observables"
        )
