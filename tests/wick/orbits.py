"""An independent answer for any spaces: a fit as dense arrays, by averaging over orbits.

Two pairs of entries are in one orbit of the permutations when their arrays and the pattern of
equal indices agree, so the fit gives each the average of its orbit.
"""

import numpy as np

from graphinv.graphs import Spaces

DECLARATIONS = {
    "square": "M(D,D)",
    "rectangle": "M(row,column)",
    "vector": "v(D)",
    "matrix and vector": "M(D,D) v(D)",
    "two layers": "A(hidden,in) b(hidden) B(out,hidden)",
    "recurrent": "R(state,state) U(state,in) V(in,state)",
    "two spaces of squares": "M(s,s) N(s,s) P(t,t)",
}


def random_arrays(declared, sizes, n=60, seed=0):
    """Skewed and correlated, so that no parameter of their fit is 0."""
    spaces, generator = Spaces(declared), np.random.default_rng(seed)
    shapes = spaces.shapes(dict(zip(spaces.spaces, sizes, strict=False)))
    shared = generator.standard_normal(n) / 2
    return {
        name: (np.exp(generator.standard_normal((*shape, n)) / 2) + shared).transpose(
            -1, *range(len(shape))
        )
        for name, shape in shapes.items()
    }


def flat(arrays):
    """(n, entries), with the names in order."""
    stacks = [arrays[name] for name in sorted(arrays)] if isinstance(arrays, dict) else [arrays]
    return np.hstack([stack.reshape(len(stack), -1) for stack in stacks])


def dense_fit(arrays, declared):
    """The mean (entries,) and the covariance (entries, entries)."""
    spaces, values = Spaces(declared), flat(arrays)
    entries = [
        (name, tuple(zip(spaces[name], index, strict=True)))
        for name in spaces
        for index in np.ndindex(arrays[name].shape[1:])
    ]

    def averaged(numbers, tuples):
        orbits = {}
        keys = []
        for members in tuples:
            ends = [end for _, pair in members for end in pair]
            key = (*(name for name, _ in members), *map(ends.index, ends))
            keys.append(orbits.setdefault(key, len(orbits)))
        return (np.bincount(keys, numbers.ravel()) / np.bincount(keys))[keys].reshape(numbers.shape)

    mean = averaged(values.mean(axis=0), [(entry,) for entry in entries])
    products = (values - mean).T @ (values - mean) / len(values)
    return mean, averaged(products, [(a, b) for a in entries for b in entries])
