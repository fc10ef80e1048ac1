"""Closed forms, numeric expectations and the Gaussianity table."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import sympy
from networkx.utils import UnionFind

import graphinv as gi
import wick
from benchmarks.harness import DATA, Row, best_time, cold_time, speed_up
from graphinv.graphs.partitions import partitions
from wick.model.families import GENERAL
from wick.symbolic.bases import basis_named

START = "import graphinv as gi, wick; "
MODEL = "model = wick.fit(wick.demo_ensemble()); "
CYCLE = "ij,jk,kl,lm,mn,no,op,pq,qr,ri"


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
    basis = basis_named("delta", GENERAL, ("M",))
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


def run() -> Iterator[Row]:
    for work, script, bound in [
        ("361 closed forms in SymPy", "wick.expectation(gi.observables(max_degree=4))", 5),
        ("13,145 numeric expectations", MODEL + "model.expect(gi.observables(max_degree=6))", 5),
        ("closed form of the 10-cycle", f"wick.expectation('{CYCLE}')", 10),
        ("covariance of all 361", MODEL + "model.covariance(gi.observables(max_degree=4))", None),
    ]:
        yield Row(f"{work}, cold", cold_time("-c", START + script), "s", at_most=bound)
    yield against_plain_sympy()

    latex = cold_time("-m", "wick", "expect", "--degree", "3", "--format", "latex")
    yield Row("`wick expect --degree 3 --format latex`", latex, "s")
    wick.gaussianity(wick.demo_ensemble())  # The first evaluation after installing compiles.
    yield Row("`wick demo`", cold_time("-m", "wick", "demo"), "s")
    if (verbs := DATA / "verbs-object.npz").exists():
        seconds = cold_time("-m", "wick", "gaussianity", verbs)
        yield Row("`wick gaussianity`, 348 rows with p, 827 x 100 x 100", seconds, "s", at_most=10)

    model = wick.GaussianModel(500, wick.fit(wick.demo_ensemble()).parameters)
    drawn, generator = model.sample(40), np.random.default_rng(0)
    noise = best_time(lambda: generator.standard_normal(drawn.shape))
    ratio = best_time(lambda: model.sample(40)) / noise
    yield Row("sampling, D = 500, as a multiple of drawing white noise", ratio, "x")
    yield Row("fitting 40 matrices, D = 500", best_time(lambda: wick.fit(drawn)), "s")
