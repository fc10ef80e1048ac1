"""The commands of ``graphinv``, in the order that its help lists them."""

from graphinv.cli import learn, roles
from graphinv.cli.analogies import analogy
from graphinv.cli.app import App
from graphinv.cli.draw import draw
from graphinv.cli.embed import embed
from graphinv.cli.evaluate import evaluate
from graphinv.cli.geometry import neighbors, unusual
from graphinv.cli.observables import count, enumerate_observables
from graphinv.cli.offsets import offsets
from graphinv.cli.relations import relations
from graphinv.cli.subgraphs import subgraphs

app = App("graphinv", "Permutation invariant observables of matrices, from directed multigraphs.")
app.command("enumerate")(enumerate_observables)
app.command()(count)
app.command()(evaluate)
app.command()(subgraphs)
app.command()(draw)
app.command()(neighbors)
app.command()(unusual)
app.command()(relations)
app.add_typer(learn.app)
app.command()(offsets)
app.command()(analogy)
app.command()(embed)
app.add_typer(roles.app)
