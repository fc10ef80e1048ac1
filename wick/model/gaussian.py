"""A permutation invariant Gaussian distribution on arrays, with numbers for its parameters."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from graphinv.errors import InputError
from graphinv.graphs import Polynomial, PolynomialLike, SpacesLike, as_quantity, as_spaces
from graphinv.graphs.spaces import RECTANGLE, size_symbol
from wick.engine.deltas import graph_of
from wick.model import descriptions
from wick.model.bases import basis_named, checked_basis
from wick.model.blocks import Blocks, require_distribution
from wick.model.correlators import Correlators
from wick.model.density import Density
from wick.model.families import GENERAL, family_named
from wick.model.layout import Layout, Sizes, sizes_of
from wick.model.parametrisation import Parametrisation, parametrisation

FORMAT = "wick-gaussian-model"


class GaussianModel(Correlators, Density):
    """The distribution on D x D matrices, or on arrays with `spaces`, that has these parameters.

    `parameters` has a number for each of the family's parameters: 13 in the general one. With
    several arrays the names end in theirs, as in mu1_M and XH_12_M_N. Parameters of a
    representation that is absent at this D are set to 0, and may be left out. For several spaces
    `D` maps each to its size. `n` is the number of matrices that the model was fitted to, if it
    was; a test against the model allows for it.

    Examples:
        >>> model = GaussianModel(D=3, parameters={"mean": 1, "variance": 4}, family="iid")
        >>> model.expect(["ii", "ij,ij"]).round(9)
        array([ 3., 45.])
    """

    def __init__(
        self,
        D: Sizes,
        parameters: Mapping[Any, float],
        family: str = "general",
        spaces: SpacesLike | None = None,
        n: int | None = None,
    ) -> None:
        if n is not None and (not isinstance(n, Integral) or n < 1):
            raise InputError(f"n is the number of matrices behind the model, or None, not {n!r}")
        self.n: int | None = n and int(n)
        given = _by_name(parameters)
        arrays = _arrays_in(given, family_named(family).means[0].label)
        self.parametrisation = own = _parametrisation(family, D, spaces, arrays)
        self.layout, self.family = own.layout, own.family.name
        self.spaces, self.names, self.sizes = own.layout.spaces, own.layout.names, own.layout.sizes
        self.values = descriptions.in_order(
            given, own.names, f"the {self.family} family", own.present
        )
        require_distribution(Blocks.from_vector(self.values, self.spaces, own.family))
        self.blocks = own.blocks(self.values)
        """The mean and the covariance blocks, such as X0, XH, X2 and X3."""

    @classmethod
    def from_values(
        cls, values: np.ndarray, own: Parametrisation, n: int | None = None
    ) -> GaussianModel:
        """From a family's parameters in their order."""
        named = dict(zip(own.names, values.tolist(), strict=True))
        return cls(own.layout.sizes, named, own.family.name, own.layout.spaces, n)

    @classmethod
    def from_action(
        cls, S: PolynomialLike, D: Sizes, family: str = "general", spaces: SpacesLike | None = None
    ) -> GaussianModel:
        """The model whose density is proportional to exp(-S), for a polynomial of degree 2.

        The families of symmetric matrices take the action on those alone.

        Examples:
            >>> model = GaussianModel.from_action("2 ij,ij - ij", D=5, family="iid")
            >>> round(model.parameters["mean"], 9), round(model.parameters["variance"], 9)
            (0.25, 0.25)
        """
        polynomial = as_quantity(S)
        own = _parametrisation(family, D, spaces, polynomial.names)
        return cls.from_values(descriptions.values_of_action(polynomial, own), own)

    @classmethod
    def from_couplings(
        cls,
        couplings: Mapping[Any, float],
        D: Sizes,
        family: str = "general",
        spaces: SpacesLike | None = None,
    ) -> GaussianModel:
        """The inverse of `couplings`."""
        given = _by_name(couplings)
        own = _parametrisation(family, D, spaces, _arrays_in(given, "J1"))
        return cls.from_values(descriptions.values_of_couplings(given, own), own)

    @classmethod
    def from_variables(
        cls,
        variables: Mapping[Any, float],
        basis: str,
        D: Sizes,
        family: str = "general",
        spaces: SpacesLike | None = None,
    ) -> GaussianModel:
        """The inverse of `substitutions`. Sizes among the variables are left aside, for `D`."""
        given = {k: v for k, v in _by_name(variables).items() if k.partition("_")[0] != "D"}
        if (basis := checked_basis(basis)) == "representation":
            return cls(D, given, family, spaces)
        arrays = _arrays_in(given, "a_ij" if basis == "delta" else "m_ij")
        own = _parametrisation(family, D, spaces, arrays)
        return cls.from_values(descriptions.values_of_variables(given, basis, own), own)

    @property
    def D(self) -> Sizes:
        """The size of the one space, or else `sizes`."""
        sizes = {space or "D": size for space, size in self.sizes.items()}
        return sizes if len(sizes) > 1 else sizes.popitem()[1]

    @property
    def parameters(self) -> dict[str, float]:
        """The value of each parameter, by name."""
        return dict(zip(self.parametrisation.names, self.values.tolist(), strict=True))

    @property
    def vector(self) -> np.ndarray:
        """The values of the general model's parameters."""
        return self.parametrisation.general(self.values)

    def general(self) -> GaussianModel:
        """The same distribution as a member of the general family."""
        return self.from_values(self.vector, parametrisation(GENERAL, self.layout), self.n)

    def action(self) -> Polynomial:
        """The polynomial S, without a constant, for which the density is proportional to exp(-S).

        For a singular model that holds on its support.
        """
        return descriptions.action_of(self.blocks, self.parametrisation)

    def couplings(self) -> dict[str, float]:
        """The action's couplings: Lambda, the inverse of each block, and J = Lambda0 mu."""
        values = descriptions.couplings_of(self.blocks).tolist()
        return dict(zip(descriptions.coupling_names(self.layout), values, strict=True))

    def substitutions(self, basis: str = "representation") -> dict[str, float]:
        """The sizes and a basis's variables, for ``wick.expectation(..., basis=basis).subs``."""
        chosen = basis_named(basis, self.parametrisation.family, self.spaces)
        keys, values = {number: key for key, number in chosen.numbers.items()}, self.values
        if basis.lower() == "delta":
            # Below D = 4 the deltas are dependent, so the general model's couplings will not do.
            couplings = self.parametrisation.couplings(values[None]).values
            values = np.hstack([couplings[keys[number]] for number in sorted(keys)])
        elif basis.lower() == "moments":
            values = self.expect([graph_of(keys[number]) for number in sorted(keys)])
        sizes: dict[str, float] = {size_symbol(space): size for space, size in self.sizes.items()}
        return sizes | {v.name: float(x) for v, x in zip(chosen.variables, values, strict=True)}

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes. It has version 2 only if it needs that, for its spaces."""
        data = {"format": FORMAT, "version": 1, "D": self.D, "family": self.family}
        data |= {"names": list(self.names), "parameters": self.parameters}
        if not self.spaces.is_default:
            data |= {"version": 2, "spaces": str(self.spaces)}
        return data | ({"n": self.n} if self.n else {})

    @classmethod
    def from_dict(cls, data: object) -> GaussianModel:
        """The inverse of `to_dict`. Keys that it does not know are left alone."""
        if isinstance(data, Mapping) and "groups" in data:
            raise InputError("expected one model, but these are of several groups; fit one alone")
        if not isinstance(data, Mapping) or not isinstance(data.get("parameters"), Mapping):
            raise InputError("expected a model, with D and parameters, as `wick fit -o` writes it")
        if data.get("version", 1) not in (1, 2):
            raise InputError(
                f"this model has format version {data['version']!r}, and this release reads "
                "versions 1 and 2; upgrade graphinv"
            )
        family, spaces = data.get("family", "general"), data.get("spaces")
        return cls(data.get("D", ""), data["parameters"], family, spaces, data.get("n"))

    def save(self, path: str | Path) -> None:
        """Write the model as JSON, with every digit."""
        from graphinv.io.files import atomic_write

        with atomic_write(path) as file:
            file.write(json.dumps(self.to_dict(), indent=2).encode() + b"\n")

    @classmethod
    def load(cls, path: str | Path) -> GaussianModel:
        """Read a model that `save` or ``wick fit -o`` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a model in JSON: {error}") from None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GaussianModel) and self._arguments[:4] == other._arguments[:4]

    def __reduce__(self) -> tuple[Any, ...]:
        return GaussianModel, self._arguments

    def __repr__(self) -> str:
        given = zip(("D", "parameters", "family", "spaces", "n"), self._arguments, strict=True)
        return f"GaussianModel({', '.join(f'{k}={v!r}' for k, v in given if v)})"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{k}</th><td>{v:.6g}</td></tr>" for k, v in self.parameters.items())
        title = f"Gaussian model: the {self.family} family on {self.layout}"
        return f"<table><caption>{title}</caption>{''.join(rows)}</table>"

    @property
    def _arguments(self) -> tuple[Sizes, dict[str, float], str, str | None, int | None]:
        declared = None if self.spaces.is_default else str(self.spaces)
        return self.D, self.parameters, self.family, declared, self.n


def _by_name(numbers: Mapping[Any, float]) -> dict[str, float]:
    if not hasattr(numbers, "items"):
        raise InputError("expected the parameters by name, as in {'mu1': 0.5, ...}")
    return {str(name): value for name, value in numbers.items()}


def _arrays_in(names: Iterable[str], first: str) -> list[str]:
    """The arrays that end the names, such as M and N in mu1_M and mu1_N when `first` is mu1."""
    ends = [name.removeprefix(first + "_") for name in names if name.startswith(first + "_")]
    return [] if first in names else [end for end in ends if "_" not in end]


def _parametrisation(
    family: str, D: Sizes, spaces: SpacesLike | None, names: Iterable[str]
) -> Parametrisation:
    """Without `spaces`, the arrays of these names are square, or are one rectangle."""
    listed = list(names) or ["M"]
    if spaces is None and isinstance(D, Mapping) and set(D) == set(RECTANGLE) and not listed[1:]:
        spaces = {listed[0]: RECTANGLE}
    declared = as_spaces(spaces, listed if spaces is None else ())
    return parametrisation(family_named(family), Layout(declared, sizes_of(declared, D)))
