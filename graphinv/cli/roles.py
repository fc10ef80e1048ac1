"""``graphinv roles``: agent and patient, and function application, as transformations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphinv import lexical
from graphinv.cli import App, Output, Seed, note, words
from graphinv.cli.geometry import Top
from graphinv.cli.words import EnsembleOut, HeldOut, Penalty, VectorsFile

app = App("roles", "Tell agent from patient, and apply functions, by transformations.")

Save = Annotated[Path | None, words.ensemble_option(help="Write the matrices.")]


@dataclass
class Source:
    """What the roles are fitted to."""

    vectors: VectorsFile
    triples: Annotated[Path, Option(metavar="FILE", help="A table of (subject, verb, object).")]
    penalty: Penalty = None

    def fit(self) -> "lexical.Roles":
        return lexical.Roles(self.triples, self.vectors, penalty=self.penalty)


@app.command()
def fit(source: Source, path: EnsembleOut) -> None:
    """Write T1 and T2, labelled agent and patient."""
    words.write_ensemble(path, source.fit().transformations)


@app.command()
def neighbors(
    source: Source,
    noun: Annotated[str, Argument(metavar="NOUN", help="Such as man.")],
    verb: Annotated[str, Argument(metavar="VERB", help="Such as kill.")],
    output: Output,
    top: Top = 10,
) -> None:
    """Find the nouns nearest to a noun as agent and as patient."""
    words.show(output, source.fit().neighbors(noun, verb, top=top))


@app.command()
def compose(
    source: Source,
    sentences: Annotated[list[str], Argument(metavar="SENTENCE...", help="Like 'john have dog'.")],
    output: Output,
    save: Save = None,
) -> None:
    """Compare sentences, with word order kept."""
    roles = source.fit()
    table = roles.compare(sentences)
    if save:
        words.write_ensemble(save, roles.sentences(sentences))
    legend = (
        "preference: the log odds of this order against the swapped one.\n"
        "sum, product: the cosine with the first sentence, when the roles are added or multiplied."
    )
    words.show(output, table, legend)


@app.command("test")
def accuracy(source: Source, output: Output, held_out: HeldOut = 0.1, seed: Seed = 0) -> None:
    """Measure how often the roles of held-out triples are told apart."""
    table = lexical.role_accuracy(
        source.triples, source.vectors, held_out=held_out, penalty=source.penalty, seed=seed
    )
    words.show(output, table)


@app.command()
def apply(
    vectors: VectorsFile,
    function: Annotated[str, Argument(metavar="FUNCTION", help="Such as queen.")],
    argument: Annotated[str, Argument(metavar="ARGUMENT", help="Such as england.")],
    examples: Annotated[
        Path, Option(metavar="FILE", help="A table of (function, argument, result).")
    ],
    output: Output,
    top: Top = 10,
    penalty: Penalty = None,
    save: Save = None,
) -> None:
    """Apply a function word to an argument, as in your examples."""
    application = lexical.Application(examples, vectors, penalty=penalty)
    table = application.neighbors(function, argument, top=top)
    fitted, added = application.accuracy().itertuples()
    note(
        f"With each of the {fitted.examples:,} examples left out in turn, its result comes first "
        f"for {fitted.first:.0%}, against {added.first:.0%} by plain addition"
    )
    if save:
        words.write_ensemble(save, application.transformations)
    words.show(output, table)
