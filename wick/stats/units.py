"""Units in which each matrix has a norm near 1, so that high powers stay within float64."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from graphinv.errors import InputError
from wick.model.blocks import squared_norms
from wick.model.families import Family, family_named, parameters
from wick.model.gaussian import GaussianModel


class Units(NamedTuple):
    """The unit of each matrix is 2**exponent, so changing to it rounds nothing."""

    exponents: dict[str, int]

    @classmethod
    def of(cls, model: GaussianModel) -> "Units":
        exponents = np.frexp(squared_norms(model.blocks, model.D))[1] // 2
        return cls(dict(zip(model.names, exponents.tolist(), strict=True)))

    def of_products(self, products: Iterable[Iterable[str]]) -> np.ndarray:
        """The exponent of each product of entries, given the names of their matrices."""
        return np.array([sum(self.exponents[name] for name in names) for names in products])

    def of_parameters(self, family: Family) -> np.ndarray:
        return self.of_products(p.matrices for p in parameters(family, tuple(self.exponents)))

    def convert(self, model: GaussianModel) -> GaussianModel:
        """The model of the matrices divided by their units."""
        exponents = self.of_parameters(family_named(model.family))
        values = np.ldexp(list(model.parameters.values()), -exponents)
        named = dict(zip(model.parameters, values.tolist(), strict=True))
        return GaussianModel(model.D, named, model.family)


def restored(values: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Values in the matrices' own units."""
    with np.errstate(over="ignore"):
        values = np.ldexp(values, exponents)
    if np.isinf(values).any():
        raise InputError("a value overflows float64; rescale the matrices")
    return values
