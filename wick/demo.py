"""The small real ensemble that ships with the package."""

from importlib.resources import files

import numpy as np

from graphinv.ensemble.ensemble import Ensemble


def demo_ensemble() -> Ensemble:
    """A matrix for each of a few hundred verbs, which takes a noun's vector to the phrase's.

    Examples:
        >>> demo_ensemble().shape
        (360, 30, 30)
    """
    with (files("wick") / "data" / "demo.npz").open("rb") as file, np.load(file) as archive:
        return Ensemble(archive["matrices"], archive["labels"])
