"""The named sets of Accettulli Huber, Correia, Ramgoolam and Sadrzadeh, arXiv:2202.06829."""

from collections.abc import Callable

from graphinv.errors import InputError
from graphinv.graphs.observable import Observable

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


def observable_set(name: str) -> list[Observable]:
    """A set from the paper's Table 1, in its order. `SET_NAMES` lists them.

    Examples:
        >>> len(observable_set("pimo28"))
        28
    """
    select = _SETS.get(str(name).strip().lower().replace("_", "-"))
    if select is None:
        raise InputError(f"no set of observables is named {name!r}; try {', '.join(SET_NAMES)}")
    return select([Observable(text) for text in _TABLE.split()])
