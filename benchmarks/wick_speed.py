"""Closed forms, numeric expectations and series."""

import time
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import product
from math import factorial, prod

import numpy as np
import sympy
from networkx.utils import UnionFind

import graphinv as gi
import wick
from benchmarks.harness import Row, cold_time, speed_up
from graphinv.graphs import Spaces
from wick.engine.deltas import partitions
from wick.model.bases import basis_named
from wick.model.families import GENERAL

START = "import graphinv as gi, wick; "
MODEL = "model = wick.fit(wick.demo_ensemble()); "
CYCLE = "ij,jk,kl,lm,mn,no,op,pq,qr,ri"
LAYERS = "A(hidden,in) b(hidden) B(out,hidden)"
NORM, QUARTIC = "ij,ij", "ij,kj,kl,il"
SERIES = f"{NORM!r}, {QUARTIC!r}, order=3"


def plain_sympy(observable: gi.Observable, couplings: dict) -> sympy.Expr:
    """Sum over every pairing of the edges, and every product of deltas for each mean and pair."""

    def pairings(edges: tuple) -> Iterator[list[tuple]]:
        if not edges:
            yield []
            return
        first, rest = edges[0], edges[1:]
        yield from ([first, *others] for others in pairings(rest))
        for place, partner in enumerate(rest):
            remaining = rest[:place] + rest[place + 1 :]
            yield from ([first + partner, *others] for others in pairings(remaining))

    terms = []
    for groups in pairings(tuple(edge[:2] for edge in observable.edges)):
        for deltas in product(*(partitions(len(ends)) for ends in groups)):
            indices = UnionFind(range(observable.vertex_count))
            for ends, blocks in zip(groups, deltas, strict=True):
                for end, block in zip(ends, blocks, strict=True):
                    indices.union(end, ends[blocks.index(block)])
            power = wick.symbols["D"] ** len(list(indices.to_sets()))
            terms.append(sympy.Mul(power, *(couplings[blocks] for blocks in deltas)))
    return sympy.Add(*terms)


def against_plain_sympy() -> Row:
    basis = basis_named("delta", GENERAL, Spaces.square())
    couplings = {
        blocks: wick.symbols[basis.variables[number].name]
        for (_, blocks), polynomial in basis.couplings.items()
        for (number,) in polynomial
    }
    listed = gi.observables(max_degree=4)
    start = time.perf_counter()
    ours = wick.expectation(listed, basis="delta")
    middle = time.perf_counter()
    theirs = [plain_sympy(observable, couplings) for observable in listed]
    end = time.perf_counter()
    point = {s: sympy.Integer(sympy.prime(k + 3)) for k, s in enumerate({*couplings.values()})}
    point[wick.symbols["D"]] = sympy.Integer(1009)
    assert [form.xreplace(point) for form in ours] == [form.xreplace(point) for form in theirs]
    work = "361 closed forms, factored, against plain SymPy over all pairings, unfactored"
    return speed_up(work, middle - start, end - middle, at_least=2)


def series_against_expansion() -> Row:
    """The peer writes the polynomials out in the nine entries, and takes each monomial's moment."""
    start = time.perf_counter()
    model = wick.GaussianModel(3, {"mean": 0, "variance": 1}, "iid")
    ours = model.series(NORM, QUARTIC, order=3)
    middle = time.perf_counter()
    M = np.array(sympy.ring("x:9", sympy.ZZ)[1:], object).reshape(3, 3)
    norm, quartic = np.trace(M @ M.T), np.trace(M @ M.T @ M @ M.T)

    def average(polynomial: sympy.polys.rings.PolyElement) -> int:
        even = ((powers, c) for powers, c in polynomial.items() if not any(p % 2 for p in powers))
        return sum(c * prod(prod(range(1, p, 2)) for p in powers) for powers, c in even)

    weights = [(-quartic) ** k for k in range(4)]
    below = [Fraction(int(average(w)), factorial(k)) for k, w in enumerate(weights)]
    theirs: list[Fraction] = []
    for k, weight in enumerate(weights):
        above = Fraction(int(average(norm * weight)), factorial(k))
        theirs.append(above - sum(c * below[k - j] for j, c in enumerate(theirs)))
    end = time.perf_counter()
    assert ours.tolist() == theirs
    return speed_up(
        "that series at D = 3, against SymPy on the entries", middle - start, end - middle
    )


def refusals() -> Iterator[Row]:
    model = wick.fit(wick.demo_ensemble())
    cycle = gi.Observable.from_edges((v, (v + 1) % 15) for v in range(15))
    for work, call in [
        ("the closed form of a 15-cycle", lambda: wick.expectation(cycle)),
        ("fourth order in the general model", lambda: model.series(NORM, QUARTIC, order=4)),
    ]:
        start = time.perf_counter()
        with suppress(gi.LimitError):
            call()
        yield Row(f"refusing {work}", time.perf_counter() - start, "s", at_most=1)


def run() -> Iterator[Row]:
    for work, script, bound in [
        ("361 closed forms in SymPy", "wick.expectation(gi.observables(max_degree=4))", 5),
        ("13,145 numeric expectations", MODEL + "model.expect(gi.observables(max_degree=6))", 5),
        ("closed form of the 10-cycle", f"wick.expectation('{CYCLE}')", 10),
        (
            "closed forms to degree 4 for two layers of a network",
            f"wick.expectation(gi.observables(max_degree=4, spaces={LAYERS!r}), spaces={LAYERS!r})",
            None,
        ),
        ("covariance of all 361", MODEL + "model.covariance(gi.observables(max_degree=4))", None),
    ]:
        yield Row(f"{work}, cold", cold_time("-c", START + script), "s", at_most=bound)
    yield against_plain_sympy()

    latex = cold_time("-m", "wick", "expect", "--degree", "3", "--format", "latex")
    yield Row("`wick expect --degree 3 --format latex`", latex, "s")

    for work, script in [
        ("as numbers in the general model", MODEL + f"model.series({SERIES})"),
        (
            "as a closed form, iid with zero mean",
            f"wick.series({SERIES}, family='iid', zero='mean')",
        ),
    ]:
        seconds = cold_time("-c", START + script)
        yield Row(
            f"tr M M^T to third order in tr (M M^T)^2, {work}, cold", seconds, "s", at_most=10
        )
    yield series_against_expansion()
    yield from refusals()
