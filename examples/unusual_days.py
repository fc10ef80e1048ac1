"""Find unusual days among correlation matrices, and the stocks behind them.

    python examples/unusual_days.py [MATRICES SAMPLES]

MATRICES has a correlation matrix for each day, each from SAMPLES observations. Without it the
days are simulated. Some day is always the most unusual, even in noise, so the days are ranked among
surrogates that have the data's mean correlation but no events.
"""

import sys

import numpy as np

import graphinv as gi
from graphinv.geometry import unusual

random = np.random.default_rng(0)


def simulated_days(days: int = 250, D: int = 30, samples: int = 390) -> gi.Ensemble:
    """Returns with a market factor and three sectors, and three planted events."""
    labels, matrices = [], []
    for day in range(days):
        event = {40: "crash", 120: "sectors part", 200: "two stocks merge"}.get(day, "")
        market = (1.2 if event == "crash" else 0.5) * random.normal(size=samples)
        sectors = (0.9 if event == "sectors part" else 0.4) * random.normal(size=(3, samples))
        returns = market + sectors[np.arange(D) % 3] + random.normal(size=(D, samples))
        if event == "two stocks merge":
            returns[1] = returns[0] + 0.1 * returns[1]
        labels.append(f"day {day} {event}".strip())
        matrices.append(np.corrcoef(returns))
    return gi.Ensemble(matrices, labels)


if len(sys.argv) not in (1, 3):
    sys.exit(__doc__)
if sys.argv[1:]:
    title, days, samples = sys.argv[1], gi.load(sys.argv[1]), int(sys.argv[2])
else:
    title, days, samples = "Simulated days", simulated_days(), 390

usual = np.mean(days, axis=0)
draws = (random.multivariate_normal(np.zeros(days.D), usual, samples) for _ in range(499))
calm = np.array([np.corrcoef(returns.T) for returns in draws])

# The matrices are symmetric and their diagonal is constant, so other graphs add nothing.
observables = gi.observables(max_degree=3, connected=True, symmetric=True, zero_diagonal=True)
found = unusual(days, observables, metric="mahalanobis", population=calm, nodes=2, top=6)
print(f"{title}: {found.attrs['description']}")
print(found.round(3).to_string())
