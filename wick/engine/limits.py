"""Estimates of the engine's work, so that what is too much is refused before it is done."""

from collections.abc import Mapping

from graphinv.errors import LimitError
from graphinv.graphs.partitions import partitions

MAX_DEGREE = 100
MAX_CONTRACTIONS = 60_000_000
_EARLY = range(100_000, 3_000_000)
_SHORTFALL = 4
_PEAK = 0.42


def check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise LimitError(f"degree {degree} is past the limit of {MAX_DEGREE}")


def check_expectations(degree: int, count: int) -> None:
    """Refuse so many graphs on their first layer alone, before they are listed."""
    check_degree(degree)
    _refuse_past_limit(count * degree * len(partitions(4)))


def check_contractions(work: Mapping[int, int]) -> None:
    """Refuse on the contractions of the layers so far, by number of edges, and those ahead.

    An early forecast can fall short by a few times. It is raised by that much, since a refusal
    should come in the first second or not at all.
    """
    total = sum(work.values())
    if total >= _EARLY.start:
        _refuse_past_limit(total + _ahead(work) * (_SHORTFALL if total in _EARLY else 1))


def _refuse_past_limit(contractions: float) -> None:
    if contractions > MAX_CONTRACTIONS:
        raise LimitError(
            f"this needs about {min(contractions, 1e300):.1e} contractions, past the limit of "
            f"{MAX_CONTRACTIONS:.0e}; ask for a lower degree or order, or for fewer observables"
        )


def _ahead(work: Mapping[int, int]) -> float:
    """Extrapolate the next layers from the last ones.

    Taking two edges away multiplies the work by a ratio. In cycles and in products of vertices its
    logarithm falls about linearly, to 0 when `_PEAK` of the edges are left.
    """
    edges, peak = min(work), _PEAK * max(work)
    ratios = [work[n] / work[n + 2] for n in (edges, edges + 2) if work.get(n + 2) and n in work]
    layer, total = float(work[edges] + work.get(edges + 1, 0)), 0.0
    for left in range(edges - 2, int(peak), -2)[:4] if ratios else ():
        layer *= min(ratios) ** ((left - peak) / (edges - peak))
        total += layer
    return total
