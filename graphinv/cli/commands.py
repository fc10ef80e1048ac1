"""The commands of ``graphinv``, in the order that its help lists them."""

from graphinv.cli.app import App

app = App("graphinv", "Permutation invariant observables of matrices, from directed multigraphs.")
