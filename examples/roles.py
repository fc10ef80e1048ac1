"""Tell "the man that killed James" from "the man that James killed".

    python examples/roles.py [TRIPLES VECTORS]

With no files, a toy world stands in.
"""

import sys
from itertools import product

import numpy as np

from graphinv.lexical import Roles, split_triples

KINDS = {
    "villains": "assassin gunman robber murderer",
    "victims": "victim hostage bystander passenger",
    "police": "sheriff detective constable officer",
    "pets": "dog cat parrot rabbit",
    "people": "man woman john james",
}
ACTS = [
    ("villains", "kill", "victims"),
    ("police", "arrest", "villains"),
    ("victims", "call", "police"),
    ("people", "have", "pets"),
    ("pets", "bite", "people"),
]


def toy_world():
    """Nouns of a kind lie close together, and each verb links two kinds."""
    random = np.random.default_rng(0)
    vectors = {verb: random.normal(size=20) for _, verb, _ in ACTS}
    for nouns in KINDS.values():
        kind = random.normal(size=20)
        vectors |= {noun: kind + random.normal(size=20) for noun in nouns.split()}
    triples = [
        triple
        for agents, verb, patients in ACTS
        for triple in product(KINDS[agents].split(), [verb], KINDS[patients].split())
    ]
    return triples, vectors


triples, vectors = sys.argv[1:3] or toy_world()
train, test = split_triples(triples, held_out=0.1)
roles = Roles(train, vectors)

neighbours = roles.neighbors("man", "kill", top=6)
print("the man that killed James:", *neighbours.loc["agent"].index)
print("the man that James killed:", *neighbours.loc["patient"].index)

print("\nHow often the roles of held-out triples are told apart")
print(roles.accuracy(test).round(3))

print("\nThe sum of the two roles loses the word order, and their product keeps it")
print(roles.compare(["john have dog", "dog have john"]).round(3))
