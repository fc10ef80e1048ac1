"""The commands of ``graphinv``, in the order that its help lists them."""

from graphinv.cli import learn, roles
from graphinv.cli.app import App
from graphinv.cli.embed import embed
from graphinv.cli.evaluate import evaluate
from graphinv.cli.geometry import neighbors, unusual
from graphinv.cli.observables import count, draw, enumerate_observables
from graphinv.cli.offsets import analogy, offsets
from graphinv.cli.relations import relations
from graphinv.cli.subgraphs import subgraphs

app = App("graphinv", "Permutation invariant observables of matrices, from directed multigraphs.")
app.command("enumerate")(enumerate_observables)
for command in count, evaluate, subgraphs, draw, neighbors, unusual:
    app.command()(command)
for command in relations, offsets, analogy, embed:
    app.command()(command)
app.add_typer(learn.app)
app.add_typer(roles.app)

main = app.main
