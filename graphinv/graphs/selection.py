"""The filters that enumeration and counting share."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

from graphinv.errors import InputError
from graphinv.graphs.notation import check_name


@dataclass(frozen=True)
class GraphKind:
    """Which graphs are allowed, at any degree."""

    names: tuple[str, ...]
    max_vertices: int | None
    symmetric: bool
    zero_diagonal: bool

    def vertex_limit(self, degree: int) -> int:
        """The most vertices that a graph of this kind and degree can have."""
        return min(2 * degree, self.max_vertices or 2 * degree)


def graph_kind(
    names: str | Iterable[str], max_vertices: int | None, symmetric: bool, zero_diagonal: bool
) -> GraphKind:
    """Check the filters."""
    checked = sorted(map(check_name, [names] if isinstance(names, str) else names))
    if not checked or len(set(checked)) < len(checked):
        raise InputError(f"names must be one or more different matrix names, not {checked}")
    if max_vertices is not None:
        max_vertices = _positive("max_vertices", max_vertices)
    return GraphKind(tuple(checked), max_vertices, bool(symmetric), bool(zero_diagonal))


def degree_range(degree: int | None, max_degree: int | None) -> range:
    """The degrees asked for."""
    if (degree is None) == (max_degree is None):
        raise InputError("give either degree or max_degree, such as degree=3 or max_degree=4")
    if degree is None:
        return range(1, _positive("max_degree", max_degree) + 1)
    return range(_positive("degree", degree), degree + 1)


def _positive(label: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{label} must be a whole number of at least 1, not {value!r}")
    return int(value)
