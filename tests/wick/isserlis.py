"""An independent answer: the model as dense tensors, and every pairing summed with einsum."""

from functools import cache
from itertools import product

import numpy as np

import wick
from graphinv import Observable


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


def isserlis(model, observable, distinct=False):
    """<O> by Isserlis' theorem, for every choice of the indices at once."""
    observable = Observable(observable)
    mean, covariance = dense(model)
    indices = np.indices((model.D,) * observable.vertex_count).reshape(observable.vertex_count, -1)
    if distinct:
        indices = indices[:, (np.diff(np.sort(indices, axis=0), axis=0) > 0).all(axis=0)]
    entries = [(model.names.index(x), indices[i], indices[j]) for i, j, x in observable.edges]

    @cache
    def moment(edges):
        if not edges:
            return np.ones(indices.shape[1])
        first, rest = entries[edges[0]], edges[1:]
        total = mean[first] * moment(rest)
        for place, other in enumerate(rest):
            total += covariance[first + entries[other]] * moment(rest[:place] + rest[place + 1 :])
        return total

    return moment(tuple(range(len(entries)))).sum()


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
