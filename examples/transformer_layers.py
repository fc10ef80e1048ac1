"""How far has training moved each layer of all-MiniLM-L6-v2 from its initialisation?

    pip install huggingface_hub '.[safetensors]'
    python examples/transformer_layers.py [CHECKPOINT]

The model (90 MB) is downloaded on the first run. A copy on disk will do too.

A layer computes the same function when its hidden units are relabelled, or its heads, or the rows
within a head, or the residual stream of the whole network. So its arrays have four spaces. Queries
and keys share their rows, and so do values and the output projection. Permuting any rows of those
is more than the network allows, so every observable here is an invariant of the network.

The weights began as independent Gaussians with standard deviation 0.02, and the biases as zero.
"""

import sys

import numpy as np
import pandas as pd

import graphinv as gi
import wick

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
INITIAL_STD = 0.02
HEADS = 12
TENSORS = {
    "Q": ("attention.self.query", "score", "stream"),
    "K": ("attention.self.key", "score", "stream"),
    "V": ("attention.self.value", "value", "stream"),
    "O": ("attention.output.dense", "stream", "value"),
    "U": ("intermediate.dense", "hidden", "stream"),
    "W": ("output.dense", "stream", "hidden"),
}
# Each bias has its matrix's name in lower case.
SPACES = {name: tuple(axes) for name, (_, *axes) in TENSORS.items()}
SPACES |= {name.lower(): axes[:1] for name, axes in SPACES.items()}
QUESTIONS = {
    "U has heavy tails": "U_ij^4",
    "U has a few strong directions": "U_ij U_kj U_kl U_il",
    "hidden units differ in norm": "U_ij^2 U_ik^2",
    "W writes what U reads": "U_ij W_ji",
    "Q and K point the same way": "Q_ij K_ij",
    "O writes what V reads": "V_ij O_ji",
    "biases of U follow the norms": "u_i U_ij^2",
    "biases of Q follow the norms": "q_i Q_ij^2",
}


def download():
    from huggingface_hub import hf_hub_download

    return hf_hub_download(MODEL, "model.safetensors")


def relabelled(layers, orders):
    """The same network with the nodes of some spaces in another order."""
    moved = {}
    for name, stack in layers.items():
        moved[name] = np.asarray(stack)
        for axis, space in enumerate(SPACES[name], 1):
            moved[name] = moved[name].take(orders[space], axis) if space in orders else moved[name]
    return moved


def independent_entries(variances, sizes):
    """The model with the action sum X_ij^2 / (2 variance), over the arrays X."""
    action = {f"{X}_{'ij'[: len(SPACES[X])]}^2": 1 / (2 * v) for X, v in variances.items()}
    spaces = {X: SPACES[X] for X in variances}
    return wick.GaussianModel.from_action(action, sizes, "iid", spaces)


def departures(model, layer):
    """Each question's distance from the model's mean, in the model's standard deviations."""
    known = {
        q: text for q, text in QUESTIONS.items() if {*gi.Observable(text).names} <= {*model.names}
    }
    texts = list(known.values())
    excess = gi.evaluate(texts, layer, spaces=SPACES) - model.expect(texts)
    return dict(zip(known, excess / np.sqrt([model.covariance(t) for t in texts]), strict=True))


def show(title, columns, digits):
    table = pd.DataFrame(columns).rename_axis(columns="layer")
    print(f"\n{title}\n{table.to_string(float_format=f'{{:,.{digits}f}}'.format)}")


checkpoint = sys.argv[1] if sys.argv[1:] else download()
select = {X: f"encoder.layer.?.{tensor}.weight" for X, (tensor, *_) in TENSORS.items()}
select |= {X.lower(): pattern.replace("weight", "bias") for X, pattern in select.items()}
network = gi.load(checkpoint, select=select)
sizes = gi.graphs.Spaces(SPACES).sizes({X: stack.shape[1:] for X, stack in network.items()})

rng = np.random.default_rng(0)
heads = np.arange(sizes["score"]).reshape(HEADS, -1)[rng.permutation(HEADS)].ravel()
orders = {"hidden": rng.permutation(sizes["hidden"]), "score": heads, "value": heads}
checked = gi.observables(max_degree=2, connected=True, spaces=SPACES) + list(QUESTIONS.values())
before, after = (gi.evaluate(checked, each) for each in (network, relabelled(network, orders)))
np.testing.assert_allclose(after, before, rtol=1e-8)
print(f"Permuting the heads and hidden units changes none of {len(checked)} observables.")

initial = independent_entries(dict.fromkeys(TENSORS, INITIAL_STD**2), sizes)
scales, from_initial, from_rescaled, by_chance = {}, {}, {}, {}
for number in range(len(network["Q"])):
    layer = {X: stack[number] for X, stack in network.items()}
    variances = {X: np.mean(array.astype(float) ** 2) for X, array in layer.items()}
    rescaled = independent_entries(variances, sizes)
    drawn = {X: stack[0] for X, stack in rescaled.sample(1, seed=number).items()}
    scales[number] = {X: variances[X] ** 0.5 / INITIAL_STD for X in TENSORS}
    from_initial[number] = departures(initial, layer)
    from_rescaled[number] = departures(rescaled, layer)
    by_chance[number] = departures(rescaled, drawn)

show("The size of the weights, as a multiple of their initial size", scales, 1)
show("Standard deviations from the initialisation", from_initial, 0)
show("The same from a model with each array's own size, which leaves structure", from_rescaled, 0)
largest = pd.DataFrame(by_chance).abs().max(axis=None)
print(f"\nLayers drawn from that model reach {largest:.1f} standard deviations at most.")
