"""An independent answer: the model as dense tensors, and every pairing summed with einsum."""

from functools import cache
from itertools import permutations, product
from math import prod

import numpy as np
from flint import fmpq, fmpq_mpoly_ctx
from hypothesis import strategies as st

import wick
from graphinv.graphs import Observable, Polynomial, Spaces, array_name, vector_colour


def random_model(D, seed=0, names=("M",)):
    generator, parameters = np.random.default_rng(seed), {}
    for x, a in product(names, "12"):
        parameters[f"mu{a}" + _suffix(names, x)] = generator.normal()
    for block, labels in {"X0": "12", "XH": "123", "X2": [""], "X3": [""]}.items():
        rows = list(product(names, labels))
        factor = generator.normal(size=(len(rows), len(rows) + 2))
        values = factor @ factor.T / (len(rows) + 2)
        for r, c in zip(*np.triu_indices(len(rows)), strict=True):
            (x, a), (y, b) = rows[r], rows[c]
            parameters[f"{block}_{a}{b}".rstrip("_") + _suffix(names, x, y)] = values[r, c]
    return wick.GaussianModel(D, parameters)


def _suffix(names, *matrices):
    return "" if tuple(names) == ("M",) else "_" + "_".join(matrices)


def dense(model):
    """The mean (m, D, D) and the covariance (m, D, D, m, D, D), from the definitions."""
    D, names, values = model.D, model.names, model.general().parameters
    one, F = np.eye(D), np.eye(D) - 1 / D
    E = {"1": np.full((D, D), 1 / D), "2": F / np.sqrt(D - 1)}
    T = {
        "1": np.einsum("i,jp->ijp", np.ones(D), one) / np.sqrt(D),
        "2": np.einsum("j,ip->ijp", np.ones(D), one) / np.sqrt(D),
        "3": np.einsum("ip,jp->ijp", F, F) * (np.sqrt(D / (D - 2)) if D > 2 else 0),
    }
    tensors = {("X0", a, b): np.multiply.outer(E[a], E[b]) for a, b in product(E, E)}
    for a, b in product(T, T):
        tensors["XH", a, b] = np.einsum("ijp,pq,klq->ijkl", T[a], F, T[b])
    same, crossed = np.einsum("ik,jl->ijkl", F, F), np.einsum("il,jk->ijkl", F, F)
    tensors["X2", "", ""] = (same + crossed) / 2 - tensors["X0", "2", "2"] - tensors["XH", "3", "3"]
    tensors["X3", "", ""] = (same - crossed) / 2
    mean = np.array([sum(values[f"mu{a}" + _suffix(names, x)] * E[a] for a in E) for x in names])
    covariance = np.zeros((len(names), D, D) * 2)
    for (block, a, b), tensor in tensors.items():
        for (r, x), (c, y) in product(enumerate(names), repeat=2):
            (x, first), (y, second) = sorted([(x, a), (y, b)])
            name = f"{block}_{first}{second}".rstrip("_") + _suffix(names, x, y)
            covariance[r, :, :, c] += values[name] * tensor
    return mean, covariance


class Dense:
    """A Gaussian on numbered entries. `places` has, for each name, an array of those numbers."""

    def __init__(self, places, mean, covariance):
        self.places, self.mean, self.covariance = places, mean, covariance
        self.moment = cache(self._moment)

    @classmethod
    def of(cls, model):
        mean, covariance = dense(model)
        places = dict(zip(model.names, np.arange(mean.size).reshape(mean.shape), strict=True))
        return cls(places, mean.ravel(), covariance.reshape(mean.size, mean.size))

    @classmethod
    def averaged(cls, arrays, spaces):
        """With the moments of some stacks, averaged over every permutation of each space."""
        rows, places, sizes = [], {}, {}
        for name, stack in arrays.items():
            first = sum(row.shape[1] for row in rows)
            places[name] = first + np.arange(stack[0].size).reshape(stack[0].shape)
            rows.append(stack.reshape(len(stack), -1))
            sizes |= zip(spaces[name], stack[0].shape, strict=True)
        data, copies = np.hstack(rows), []
        for orders in product(*(permutations(range(size)) for size in sizes.values())):
            order = dict(zip(sizes, orders, strict=True))
            moved = [places[x][np.ix_(*(order[s] for s in spaces[x]))].ravel() for x in arrays]
            copies.append(data[:, np.concatenate(moved)])
        data = np.vstack(copies)
        return cls(places, data.mean(axis=0), np.cov(data.T, bias=True))

    def entries(self, graph, distinct=False):
        """The entry that each factor is, for every choice of the indices, as (factors, choices)."""
        factors, lengths = [], {}
        for i, j, colour in graph.edges:
            places = self.places[array_name(colour)]
            factors.append((places, (i, j)[: places.ndim]))
            lengths |= zip((i, j), places.shape, strict=False)
        indices = np.array(list(np.ndindex(*(lengths[v] for v in sorted(lengths)))), int).T
        if distinct:
            indices = indices[:, (np.diff(np.sort(indices, axis=0), axis=0) > 0).all(axis=0)]
        return np.array([places[tuple(indices[list(ends)])] for places, ends in factors], int)

    def expect(self, observable, distinct=False):
        """<O> by Isserlis' theorem, for every choice of the indices at once."""
        entries = self.entries(Observable(observable), distinct)

        @cache
        def moment(edges):
            if not edges:
                return np.ones(entries.shape[1])
            first, rest = entries[edges[0]], edges[1:]
            total = self.mean[first] * moment(rest)
            for place, other in enumerate(rest):
                total += self.covariance[first, entries[other]] * moment(
                    rest[:place] + rest[place + 1 :]
                )
            return total

        return moment(tuple(range(len(entries)))).sum()

    def series(self, observable, interaction, order):
        """<O exp(-g V)> / <exp(-g V)>, from O and V written out as polynomials in the entries."""
        x = fmpq_mpoly_ctx.get(("x", len(self.mean)), "lex").gens()

        def written_out(given):
            return 0 * x[0] + sum(
                fmpq(*c.as_integer_ratio()) * prod(x[entry] for entry in column)
                for graph, c in Polynomial(given).items()
                for column in (self.entries(graph).T if graph.degree else [[]])
            )

        def average(polynomial):
            return sum(
                int(c.p) / int(c.q) * self.moment(tuple(map(int, p))) for p, c in polynomial.terms()
            )

        top, V = written_out(observable), written_out(interaction)
        weights = [(-V) ** k / prod(range(1, k + 1)) for k in range(order + 1)]
        below, series = list(map(average, weights)), []
        for k, weight in enumerate(weights):
            series.append(
                average(top * weight) - sum(c * below[k - j] for j, c in enumerate(series))
            )
        return series

    def _moment(self, powers):
        """The expectation of a monomial in the entries."""
        if not any(powers):
            return 1.0
        first = next(entry for entry, power in enumerate(powers) if power)
        rest = _lowered(powers, first)
        return self.mean[first] * self.moment(rest) + sum(
            power * self.covariance[first, entry] * self.moment(_lowered(rest, entry))
            for entry, power in enumerate(rest)
            if power
        )


def _lowered(powers, entry):
    return (*powers[:entry], powers[entry] - 1, *powers[entry + 1 :])


def isserlis(model, observable, distinct=False):
    return Dense.of(model).expect(observable, distinct)


@cache
def typed_case(name):
    """Spaces, the model fitted to some stacks in them, and that Gaussian from its definition."""
    declared, sizes = TYPED[name]
    spaces, generator = Spaces(declared), np.random.default_rng(0)
    shapes = spaces.shapes(sizes)
    arrays = {x: generator.normal(0.4, size=(5, *shape)) for x, shape in shapes.items()}
    return spaces, wick.fit(arrays, spaces=spaces), Dense.averaged(arrays, spaces)


@st.composite
def typed_graphs(draw, spaces, max_degree, vertices=3):
    """Observables that respect the spaces, with at most so many vertices in each."""
    edges = []
    for name in draw(st.lists(st.sampled_from(list(spaces)), min_size=1, max_size=max_degree)):
        ends = [(space, draw(st.integers(1, vertices))) for space in spaces[name]]
        edges.append((ends[0], ends[-1], name if len(ends) == 2 else vector_colour(name)))
    return Observable.from_edges(edges)


TYPED = {
    "rectangle": ("M(row,column)", {"row": 3, "column": 4}),
    "matrix and vector": ("A(node,node) v(node)", {"node": 4}),
    "layers": ("A(hidden,in) b(hidden) B(out,hidden)", {"hidden": 3, "in": 2, "out": 2}),
    "there and back": ("U(s,t) V(t,s) W(s,s)", {"s": 4, "t": 2}),
}


def numeric(formula, numbers):
    """A formula's value in floats, which is far quicker than SymPy's substitution."""
    return sum(_at(term, numbers) for term in formula.terms)


def _at(expression, numbers):
    if expression.is_Atom:
        return numbers[expression.name] if expression.is_Symbol else float(expression)
    parts = [_at(part, numbers) for part in expression.args]
    return pow(*parts) if expression.is_Pow else sum(parts) if expression.is_Add else prod(parts)


def value(expression, model, basis="representation"):
    numbers = {wick.symbols[name]: x for name, x in model.substitutions(basis).items()}
    return float(expression.evalf(30, subs=numbers))


FAMILY_PARAMETERS = {
    "symmetric": {"mu1": 0.7, "mu2": -0.4, "X0_11": 1.5, "X0_12": 0.3, "X0_22": 0.8}
    | {"XH_11": 0.9, "XH_13": -0.2, "XH_33": 1.3, "X2": 0.6},
    "correlation": {"mu1": 0.7, "X0_11": 1.5, "XH_11": 0.9, "X2": 0.6},
    "five": {"mean_diagonal": 0.8, "mean_offdiagonal": -0.3, "variance_diagonal": 1.7}
    | {"variance_symmetric": 0.6, "variance_antisymmetric": 0.25},
    "iid": {"mean": 0.4, "variance": 1.3},
}


def family_model(family, D):
    if family == "general":
        return random_model(D)
    return wick.GaussianModel(D, FAMILY_PARAMETERS[family], family)
