"""A permutation invariant Gaussian distribution on matrices, with numbers for its parameters."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from functools import cached_property, lru_cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from graphinv._support.messages import listing
from graphinv._support.progress import track
from graphinv.errors import InputError, LimitError
from graphinv.graphs import Observable, ObservablesLike, as_observables
from wick.distinct import combinations
from wick.engine.recursion import Recursion, expectations
from wick.model.blocks import EPSILON, ROUNDING, Blocks, diagonal, dimensions, root
from wick.model.couplings import ExactCouplings, float_couplings
from wick.model.families import (
    GENERAL,
    Family,
    Names,
    evaluated,
    family_named,
    projection,
    sorted_names,
)
from wick.model.families import parameters as parameters_of
from wick.model.normal_ordering import chaos_of
from wick.model.sampling import Sampler
from wick.symbolic.bases import basis_named

FORMAT = "wick-gaussian-model"
FORMAT_VERSION = 1
MAX_SAMPLE_BYTES = 32 << 30
_SAMPLE_CHUNK = 1 << 17


class GaussianModel:
    """The distribution on D x D matrices with these parameters.

    `parameters` has a number for each of the family's parameters: 13 in the general one. With
    several matrices the names end in theirs, as in mu1_M and XH_12_M_N. Parameters of a
    representation that is absent at this D are set to 0, and may be left out.

    Examples:
        >>> model = GaussianModel(D=3, parameters={"mean": 1, "variance": 4}, family="iid")
        >>> model.expect(["ii", "ij,ij"]).round(9)
        array([ 3., 45.])
    """

    def __init__(self, D: int, parameters: Mapping[Any, float], family: str = "general") -> None:
        if not isinstance(D, Integral) or D < 2:
            raise InputError(f"a model needs a whole number D of at least 2, not {D!r}")
        self.D: int = int(D)
        self._family: Family = family_named(family)
        if not hasattr(parameters, "items"):
            raise InputError("expected the parameters by name, as in {'mu1': 0.5, ...}")
        given = {str(name): value for name, value in parameters.items()}
        mean = next(iter(self._family.means)) + "_"
        named = [name.removeprefix(mean) for name in given if name.startswith(mean)]
        self.names: Names = sorted_names([name for name in named if "_" not in name] or "M")
        _, scales = evaluated(self._family, self.names, self.D)
        listed = zip(parameters_of(self._family, self.names), scales, strict=True)
        absent = {parameter.name: 0.0 for parameter, scale in listed if not scale}
        self._values: np.ndarray = np.where(scales, self._ordered(absent | given), 0.0)
        self._require_distribution()

    @property
    def family(self) -> str:
        return self._family.name

    @property
    def parameters(self) -> dict[str, float]:
        """The value of each parameter, by name."""
        names = (parameter.name for parameter in parameters_of(self._family, self.names))
        return dict(zip(names, self._values.tolist(), strict=True))

    @cached_property
    def vector(self) -> np.ndarray:
        """The values of the general model's parameters."""
        return projection(GENERAL, self._family, self.names, self.D) @ self._values

    @property
    def blocks(self) -> Blocks:
        """The mean and the covariance blocks X0, XH, X2 and X3."""
        return Blocks.from_vector(self.vector, self.names)

    def general(self) -> GaussianModel:
        """The same distribution as a member of the general family."""
        names = (parameter.name for parameter in parameters_of(GENERAL, self.names))
        return GaussianModel(self.D, dict(zip(names, self.vector.tolist(), strict=True)))

    def substitutions(self, basis: str = "representation") -> dict[str, float]:
        """D and the variables of a basis, for ``wick.expectation(..., basis=basis).subs``."""
        variables = basis_named(basis, self._family, self.names).variables
        graphs = [variable.graph for variable in variables if variable.graph]
        if basis.lower() == "delta":
            # Below D = 4 the deltas are dependent, so the general model's couplings will not do.
            couplings = float_couplings(self._values[None], self.names, self.D, self._family)
            values = np.hstack([couplings[graph] for graph in graphs])
        elif basis.lower() == "moments":
            edges = (zip(ends[::2], ends[1::2], names, strict=True) for names, ends in graphs)
            values = self.expect(map(Observable.from_edges, edges))
        else:
            values = self._values
        return {"D": self.D} | {v.name: float(x) for v, x in zip(variables, values, strict=True)}

    def expect(self, observables: ObservablesLike, *, distinct: bool = False) -> Any:
        """<O> for each observable, shaped like one row of `graphinv.evaluate`.

        With `distinct`, the sums run over indices that all differ.
        """
        listed, single = self._known(observables)
        sums = combinations(listed, distinct)
        graphs = tuple({graph: None for terms in sums for graph in terms})
        value = dict(zip(graphs, _recursion(graphs).run(self._exact.values, self.D), strict=True))
        totals = (sum(weight * value[graph] for graph, weight in terms.items()) for terms in sums)
        values = self._exact.floats(totals, (observable.degree for observable in listed))
        return values[0] if single else values

    def covariance(self, observables: ObservablesLike) -> Any:
        """<A B> - <A><B> for each pair, as (k, k). One observable gives its variance."""
        listed, single = self._known(observables)
        if not listed:
            return np.zeros((0, 0))
        covariance = chaos_of(listed, self.names).covariance(self._exact, self.D)
        return covariance[0, 0] if single else covariance

    def sample(self, n: int, seed: int | np.random.Generator | None = 0) -> Any:
        """n matrices as (n, D, D), or a mapping of such stacks if the model names its matrices."""
        if not isinstance(n, Integral) or n < 0:
            raise InputError(f"expected a whole number of matrices to draw, not {n!r}")
        entries = len(self.names) * self.D**2
        if 8 * int(n) * entries > MAX_SAMPLE_BYTES:
            raise LimitError(
                f"{n:,} matrices of D = {self.D} take {8 * n * entries / 2**30:,.0f} GiB, and the "
                f"limit is {MAX_SAMPLE_BYTES >> 30}; draw them in parts, with different seeds"
            )
        stacks = np.empty((len(self.names), n, self.D, self.D))
        sampler, generator = Sampler(self.blocks, self.D), np.random.default_rng(seed)
        step = max(_SAMPLE_CHUNK // entries, 1)
        with track("Drawing matrices", n) as advance:
            for start in range(0, n, step):
                drawn = sampler.draw(min(step, n - start), generator)
                if self._family.symmetric:
                    drawn = (drawn + drawn.swapaxes(-1, -2)) / 2
                if self._family.zero_diagonal:
                    diagonal(drawn)[...] = 0
                stacks[:, start : start + step] = drawn.swapaxes(0, 1)
                advance(len(drawn))
        return stacks[0] if self.names == ("M",) else dict(zip(self.names, stacks, strict=True))

    def wasserstein(self, other: GaussianModel) -> float:
        """The 2-Wasserstein distance, for the Frobenius norm on matrices.

        W^2 = |mu - mu'|^2 + the sum over blocks of dimension * min_U |L - L' U|^2, where U is
        orthogonal and L L^T is the block.
        """
        if (self.D, self.names) != (other.D, other.names):
            raise InputError(f"{self._title} and {other._title} are not on the same matrices")
        ours, theirs = self.blocks, other.blocks
        squared = np.sum((ours.mean - theirs.mean) ** 2)
        for block, dimension in dimensions(self.D).items():
            first, second = root(ours.covariances[block]), root(theirs.covariances[block])
            left, _, right = np.linalg.svd(second.T @ first)
            if not np.array_equal(first, second):
                squared += dimension * np.sum((first - second @ left @ right) ** 2)
        return float(np.sqrt(squared))

    def to_dict(self) -> dict[str, Any]:
        """What `save` writes."""
        described = {"D": self.D, "family": self.family, "names": list(self.names)}
        return {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            **described,
            "parameters": self.parameters,
        }

    @classmethod
    def from_dict(cls, data: Any) -> GaussianModel:
        """The inverse of `to_dict`. Keys that it does not know are left alone."""
        if isinstance(data, Mapping) and "groups" in data:
            raise InputError("expected one model, but these are of several groups; fit one alone")
        if not isinstance(data, Mapping) or not isinstance(data.get("parameters"), Mapping):
            raise InputError("expected a model, with D and parameters, as `wick fit -o` writes it")
        if data.get("version", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(
                f"this model has format version {data['version']!r}, and this release reads "
                f"version {FORMAT_VERSION}; upgrade graphinv"
            )
        return cls(data.get("D", ""), data["parameters"], data.get("family", "general"))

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
        return isinstance(other, GaussianModel) and self.to_dict() == other.to_dict()

    def __reduce__(self) -> tuple[Any, ...]:
        return GaussianModel, (self.D, self.parameters, self.family)

    def __repr__(self) -> str:
        return f"GaussianModel(D={self.D}, parameters={self.parameters}, family={self.family!r})"

    def _repr_html_(self) -> str:
        rows = (f"<tr><th>{k}</th><td>{v:.6g}</td></tr>" for k, v in self.parameters.items())
        return f"<table><caption>Gaussian model: {self._title}</caption>{''.join(rows)}</table>"

    @property
    def _title(self) -> str:
        return f"the {self.family} family on {', '.join(self.names)} at D = {self.D}"

    @cached_property
    def _exact(self) -> ExactCouplings:
        return ExactCouplings.of(self.vector, self.names, self.D)

    def require_names(self, names: Iterable[str]) -> None:
        """Refuse observables of matrices that the model does not describe."""
        if unknown := sorted(set(names) - set(self.names)):
            raise InputError(
                f"the model is of {listing(self.names)}, but the observables use {listing(unknown)}"
            )

    def _known(self, observables: ObservablesLike) -> tuple[tuple[Observable, ...], bool]:
        listed, single = as_observables(observables)
        self.require_names(name for observable in listed for name in observable.names)
        return listed, single

    def _ordered(self, given: Mapping[str, Any]) -> np.ndarray:
        expected = [parameter.name for parameter in parameters_of(self._family, self.names)]
        if unknown := [name for name in given if name not in expected]:
            raise InputError(
                f"the {self.family} family has no parameter {listing(unknown)}; "
                f"it has {listing(expected, 13)}"
            )
        if missing := [name for name in expected if name not in given]:
            raise InputError(f"the {self.family} family also needs {listing(missing, 13)}")
        for name, value in given.items():
            if not isinstance(value, Real) or not np.isfinite(float(value)):
                raise InputError(f"the parameter {name} must be a finite number, not {value!r}")
        return np.array([given[name] for name in expected], float)

    def _require_distribution(self) -> None:
        listed = list(zip(parameters_of(self._family, self.names), self._values, strict=True))
        largest = max(abs(value) for parameter, value in listed if parameter.degree == 2)
        for name, (channels, _) in self._family.blocks.items():
            block = np.zeros((len(channels) * len(self.names),) * 2)
            for parameter, value in listed:
                if parameter.block == name:
                    block[parameter.position] = block[parameter.position[::-1]] = value
            slack = ROUNDING * abs(block.diagonal()) + 16 * EPSILON * largest
            if np.linalg.eigvalsh(block + np.diag(slack))[0] < 0:
                fault = "is negative" if len(block) == 1 else "is not positive semidefinite"
                raise InputError(
                    f"these parameters are no distribution: the block {name} {fault} "
                    f"(its least eigenvalue is {np.linalg.eigvalsh(block)[0]:.3g})"
                )


@lru_cache(maxsize=8)
def _recursion(graphs: Iterable[Observable]) -> Recursion:
    return expectations([graph.edges for graph in graphs])
