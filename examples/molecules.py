"""Classify molecules in a scikit-learn pipeline, with the types of their atoms as vectors.

    python examples/molecules.py [TU_FOLDER]

Give it a folder in the TU format, such as MUTAG. Without one it invents molecules, which are
active if they have a ring of five atoms and a nitrogen that carries two oxygens.
"""

import sys
from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphinv as gi


def invented(count: int) -> gi.SparseEnsemble:
    """Each has a ring, a branched chain, and three more atoms: a nitrogen and two oxygens."""
    random, graphs, atoms, active = np.random.default_rng(0), [], [], []
    for _ in range(count):
        ring, nitro = random.choice([5, 5, 6]), random.random() < 0.7
        carbons = random.integers(9, 20)
        graph = nx.cycle_graph(ring)
        graph.add_edges_from((atom, random.integers(atom)) for atom in range(ring, carbons + 1))
        for oxygen in (carbons + 1, carbons + 2):
            graph.add_edge(oxygen, carbons if nitro else random.integers(carbons))
        graphs.append(graph)
        atoms += ["C"] * carbons + ["N", "O", "O"]
        active.append(ring == 5 and nitro)
    return gi.SparseEnsemble(graphs, classes=active, node_labels=atoms)


molecules = gi.load(sys.argv[1]) if sys.argv[1:] else invented(200)
molecules = molecules.with_node_types()  # a vector for each type, which is 1 at its atoms
types = list(molecules.vectors)

shapes = gi.patterns("trees", max_vertices=5) + gi.patterns("cycles", max_vertices=6)
pairs = list(combinations_with_replacement(types, 2))
atoms = [f"{a}_i" for a in types]
bonds = [f"{a}_i M_ij {b}_j" for a, b in pairs]
angles = [f"{a}_i M_ij {centre}_j M_jk {b}_k" for a, b in pairs for centre in types]

folds = StratifiedKFold(10, shuffle=True, random_state=0)
print(f"Cross-validated accuracy on {len(molecules)} molecules")
for title, chosen in {
    "atoms": atoms,
    "trees and rings": shapes,
    "those, with typed bonds and angles": shapes + atoms + bonds + angles,
}.items():
    pipeline = make_pipeline(
        gi.ObservableFeatures(chosen), StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 13))
    )
    scores = cross_val_score(pipeline, molecules, molecules.classes, cv=folds)
    print(f"  {title:<36}{scores.mean():.2f} ± {scores.std(ddof=1) / len(scores) ** 0.5:.2f}")
