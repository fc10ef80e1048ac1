"""The correction to <tr M M^T> from a quartic interaction, by Wick's theorem and by Monte Carlo.

The action is S = tr M M^T / 2 + g tr (M M^T)^2. Needs PyTorch.
"""

import numpy as np
import torch

import graphinv as gi
import wick

NORM, QUARTIC = gi.Observable("ij,ij"), gi.Observable("ij,kj,kl,il")
D, G = 8, 0.0015
CHAINS, WARM_UP, TRAJECTORIES, LEAPS, STEP = 2000, 5, 40, 3, 0.45

print("For independent entries with mean zero, order by order:")
formulas = wick.formulas(NORM, interaction=QUARTIC, order=3, family="iid", zero="mean")
print(*formulas, sep="\n")
print("\nThe leading terms at large D, a series in g D:")
for formula in formulas:
    print(formula.title, "->", formula.large_d().expression)

model = wick.GaussianModel(D, {"mean": 0, "variance": 1}, "iid")
action = gi.Plan(model.action() + G * QUARTIC)


def energy_and_gradient(matrices: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    matrices = matrices.detach().requires_grad_()
    energy = action(matrices)
    return energy.detach(), torch.autograd.grad(energy.sum(), matrices)[0]


def trajectory(start: torch.Tensor) -> torch.Tensor:
    """One step of Hamiltonian Monte Carlo in every chain."""
    matrices, momenta = start, torch.randn_like(start)
    energy, gradient = energy_and_gradient(matrices)
    before = energy + momenta.square().sum((1, 2)) / 2
    for _ in range(LEAPS):
        momenta = momenta - STEP / 2 * gradient
        matrices = matrices + STEP * momenta
        energy, gradient = energy_and_gradient(matrices)
        momenta = momenta - STEP / 2 * gradient
    after = energy + momenta.square().sum((1, 2)) / 2
    accepted = torch.rand(len(start)).log() < before - after
    return torch.where(accepted[:, None, None], matrices, start)


torch.manual_seed(0)
matrices, values = torch.from_numpy(model.sample(CHAINS)), []
for _ in range(WARM_UP + TRAJECTORIES):
    matrices = trajectory(matrices)
    values.append(gi.evaluate(NORM, matrices))
means = torch.stack(values[WARM_UP:]).mean(0)  # The chains are independent, so these are too.

print(f"\nAt D = {D} and g = {G}, where the last two partial sums should enclose the truth:")
for order, total in enumerate(np.cumsum(model.series(NORM, QUARTIC, order=3) * G ** np.arange(4))):
    print(f"  to order {order}   {total:.2f}")
print(f"  Monte Carlo  {means.mean():.2f} +- {means.std() / CHAINS**0.5:.2f}")
