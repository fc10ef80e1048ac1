"""The refusals that every way of running a plan shares."""

from collections.abc import Sequence

from graphinv.errors import InputError, LimitError
from graphinv.graphs import Quantity

MAX_FLOPS = 10**15


def describe_shapes(shapes: Sequence[tuple[int, ...]]) -> str:
    """How a message opens that depends on the size of the arrays."""
    lengths = {length for shape in shapes for length in shape}
    if len(lengths) == 1:
        return f"at D = {lengths.pop()}"
    return "for " + " and ".join(" x ".join(map(str, shape)) for shape in dict.fromkeys(shapes))


def require_affordable(flops: float, shapes: Sequence[tuple[int, ...]]) -> None:
    """Refuse a plan that takes too many operations for each matrix."""
    if flops > MAX_FLOPS:
        raise LimitError(
            f"{describe_shapes(shapes)} these observables take {flops:.1e} operations for each "
            f"matrix, and the limit is {MAX_FLOPS:.0e}; leave out the most densely connected graphs"
        )


def overflow(observable: Quantity, matrix: str, dtype: object = "float64") -> InputError:
    """The error for a value too large for its type, on the matrix so described."""
    return InputError(f"{observable!s:.60} overflows {dtype} on {matrix}; scale the matrices down")
