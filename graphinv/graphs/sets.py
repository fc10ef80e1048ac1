"""Collections of observables: the ways of giving several, and the named sets.

Those are from Accettulli Huber, Correia, Ramgoolam and Sadrzadeh, arXiv:2202.06829.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphinv.errors import InputError
from graphinv.graphs.observable import Observable, Polynomial, Quantity, read_text

# Table 1. Its last row is printed with three factors, which would repeat the row before it.
_TABLE = """
    ii  ij  ij,ij  ij,ji  ii,ij  ii,ji  ij,ik  ij,kj  ij,jk  ij,kl  ii,ii  ii,jj  ii,jk
    ii,ii,ii  ij,ij,ij  ij,jk,ki  ij,jj,jk  ij,kk,ll  ij,jk,ll  ij,kl,mm  ij,kl,mn
    ij,kl,mn,oo  ij,kl,mn,op  ii,ii,ii,ii  ij,ij,ij,ij  ij,jk,pq,qr  ij,jk,kl  jk,kl,lm,mn
"""

_SETS: dict[str, Callable[[list[Observable]], list[Observable]]] = {
    "pimo10": lambda rows: rows[13:23],
    "pimo13": lambda rows: rows[:13],
    "pimo15": lambda rows: rows[13:],
    "pimo23": lambda rows: rows[:23],
    "pimo28": lambda rows: rows,
    "high-node": lambda rows: [o for o in rows if o.vertex_count > o.degree],
    "low-node": lambda rows: [o for o in rows if o.vertex_count <= o.degree],
}

SET_NAMES = tuple(_SETS)

QuantityLike = Quantity | str | Mapping[Any, Any]
ObservablesLike = QuantityLike | Iterable[QuantityLike]


def observable_set(name: str) -> list[Observable]:
    """A set from the paper's Table 1, in its order. `SET_NAMES` lists them.

    Examples:
        >>> len(observable_set("pimo28"))
        28
    """
    select = _SETS.get(_set_name(str(name)))
    if select is None:
        raise InputError(f"no set of observables is named {name!r}; try {', '.join(SET_NAMES)}")
    return select([Observable(text) for text in _TABLE.split()])


def _set_name(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def as_quantity(given: Any) -> Quantity:
    """One observable or polynomial, from itself, its text, a mapping or a NetworkX graph."""
    if isinstance(given, Observable | Polynomial):
        return given
    if isinstance(given, str):
        return read_text(given)
    if isinstance(given, Mapping):
        return Polynomial(given)
    return Observable.from_networkx(given) if hasattr(given, "is_directed") else Observable(given)


def as_observables(given: ObservablesLike) -> tuple[tuple[Quantity, ...], bool]:
    """Read one observable or polynomial, several, or a set's name, and say whether it was one."""
    if isinstance(given, str) and _set_name(given) in _SETS:
        return tuple(observable_set(given)), False
    is_one = isinstance(given, str | Mapping) or hasattr(given, "is_directed")
    if is_one or not isinstance(given, Iterable):
        return (as_quantity(given),), True
    return tuple([o if type(o) is Observable else as_quantity(o) for o in given]), False


def graphs_of(quantities: Iterable[Quantity]) -> tuple[Observable, ...]:
    """Every term of some observables and polynomials, once."""
    return tuple({term: None for quantity in quantities for term in quantity.terms})
