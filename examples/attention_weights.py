"""Test the attention weights of DistilBERT for Gaussianity, by kind of weight.

    pip install huggingface_hub '.[safetensors]'
    python examples/attention_weights.py [CHECKPOINT PATTERN...]

The model (270 MB) is downloaded on the first run. For another, give its safetensors file or
folder, and a pattern of tensor names for each kind, such as '*.q_proj.weight'.

Each kind has one matrix for each layer. So few differ from their own fit by chance alone, so as
many matrices drawn from the fitted model stand beside them. Layers are not independent draws:
read the sizes of the departures, which is why no p-value is shown.
"""

import sys

import pandas as pd
from huggingface_hub import hf_hub_download

import graphinv as gi
import wick

MODEL = "distilbert/distilbert-base-uncased"
PATTERNS = [f"*.{kind}_lin.weight" for kind in ("q", "k", "v", "out")]

if len(sys.argv) == 2:
    sys.exit(__doc__)
checkpoint, *patterns = sys.argv[1:] or [hf_hub_download(MODEL, "model.safetensors"), *PATTERNS]

rows = {}
for pattern in patterns:
    weights = gi.load(checkpoint, select=pattern)
    surrogate = wick.fit(weights).sample(len(weights), seed=0)
    found, chance = (
        wick.gaussianity(matrices, simulations=0)["normalized_difference"]
        for matrices in (weights, surrogate)
    )
    rows[pattern] = {
        "n": len(weights),
        "D": weights.D,
        "median": found.median(),
        "largest": found.max(),
        "at": found.idxmax(),
        "Gaussian median": chance.median(),
        "Gaussian largest": chance.max(),
    }

print("Normalised differences of the cubic and quartic observables")
print(pd.DataFrame.from_dict(rows, orient="index").round(2).to_string())
