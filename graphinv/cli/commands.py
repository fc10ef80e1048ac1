"""The commands of ``graphinv``, in the order that its help lists them."""

from graphinv.cli.app import App
from graphinv.cli.evaluate import evaluate, subgraphs
from graphinv.cli.geometry import neighbors, unusual
from graphinv.cli.learn import app as learn
from graphinv.cli.observables import count, draw, enumerate_observables
from graphinv.cli.relations import relations
from graphinv.cli.roles import app as roles
from graphinv.cli.words import analogy, embed, offsets

app = App("graphinv", "Permutation invariant observables of matrices, from directed multigraphs.")
app.command("enumerate")(enumerate_observables)
for on_matrices in count, evaluate, subgraphs, draw, neighbors, unusual:
    app.command()(on_matrices)
for on_words in relations, offsets, analogy, embed:
    app.command()(on_words)
app.add_typer(learn)
app.add_typer(roles)

main = app.main
