"""The refusals that every way of running a plan shares."""

from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable

MAX_FLOPS = 10**15


def require_affordable(flops: int, D: int) -> None:
    """Refuse a plan that takes too many operations for each matrix."""
    if flops > MAX_FLOPS:
        raise LimitError(
            f"at D = {D} these observables take {flops:.1e} operations for each "
            f"matrix, and the limit is {MAX_FLOPS:.0e}; leave out the most densely connected graphs"
        )


def overflow(observable: Observable, matrix: str, dtype: object = "float64") -> InputError:
    """The error for a value too large for its type, on the matrix so described."""
    return InputError(f"{observable!s:.60} overflows {dtype} on {matrix}; scale the matrices down")
