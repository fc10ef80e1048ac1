"""``graphinv learn``: word vectors from sentences, and word matrices from triples."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphinv import lexical
from graphinv.cli import App, Output, Seed, Workers, note, words
from graphinv.cli.words import Dimensions, EnsembleOut, HeldOut, Penalty, VectorsOut

app = App("learn", "Learn word vectors from sentences, and word matrices from triples.")

Epochs = Annotated[int, Option(metavar="N", min=1, help="Passes over the data.")]
Negatives = Annotated[int, Option(metavar="N", min=1, help="Sampled contexts for each true one.")]


@dataclass
class Triples:
    """The input of every construction."""

    triples: Annotated[
        Path,
        Argument(metavar="TRIPLES", help="subject, verb, object; or adjective, noun, context."),
    ]
    vectors: Annotated[Path, Option(metavar="FILE", help="Word vectors.")]
    argument: Annotated[
        str | None,
        Option(parser=str.lower, metavar="COLUMN", help="object (default), subject or noun."),
    ] = None
    min_count: Annotated[int, Option(metavar="N", min=0, help="Rarer words get no matrix.")] = 10


@dataclass
class Training:
    """The settings of matrix skip-gram."""

    epochs: Epochs = 5
    negatives: Negatives = 1
    rate: Annotated[float, Option(metavar="NUMBER", help="The first learning rate.")] = 1.0
    noise_exponent: Annotated[
        float, Option(metavar="POWER", help="Negatives are drawn by frequency to this power.")
    ] = 0.75
    shared_start: Annotated[
        bool, Option(help="Start from one matrix trained on all words, or else from zero.")
    ] = True
    seed: Seed = 0
    workers: Workers = None


@dataclass
class MatricesOut:
    """Where learnt matrices go, and the list of words that have none."""

    path: EnsembleOut
    skipped: Annotated[
        Path | None, Option(metavar="FILE", writable=True, help="List the words with no matrix.")
    ] = None

    def __post_init__(self) -> None:
        self._listing = self.skipped and Output(path=self.skipped)

    def write(self, matrices: "lexical.WordMatrices") -> None:
        words.write_ensemble(self.path, matrices)
        note(f"They act on the {matrices.settings['argument']}.")
        if self._listing:
            counts = matrices.skipped
            self._listing.write({"word": list(counts), "count": list(counts.values())})
        elif matrices.skipped:
            note("--skipped FILE lists every word that has no matrix.")


@dataclass
class Corpus:
    """The input and the settings of word skip-gram."""

    sentences: Annotated[Path, Argument(metavar="SENTENCES", help="Text, a sentence a line.")]
    dimensions: Dimensions = 100
    window: Annotated[int, Option(metavar="N", min=1, help="Context words on each side.")] = 5
    negatives: Negatives = 5
    min_count: Annotated[int, Option(metavar="N", min=1, help="Rarer words get no vector.")] = 5
    epochs: Epochs = 5
    tokenized: Annotated[bool, Option("--tokenized", help="Only split at spaces.")] = False
    seed: Annotated[
        int | None, Option(metavar="N", min=0, max=2**32 - 1, help="Repeat exactly, on one thread.")
    ] = None
    workers: Workers = None


@app.command()
def vectors(
    corpus: Corpus,
    path: VectorsOut,
    save_contexts: Annotated[Path | None, words.vectors_option(help="Write contexts too.")] = None,
) -> None:
    """Word vectors, by skip-gram with negative sampling."""
    learnt = lexical.word_vectors(**asdict(corpus))
    words.write_vectors(path, learnt)
    if save_contexts:
        words.write_vectors(save_contexts, learnt.contexts)


@app.command()
def kronecker(data: Triples, output: MatricesOut) -> None:
    """Matrices as sums of subject (x) object."""
    output.write(lexical.kronecker(**asdict(data)))


@app.command()
def regression(
    data: Triples,
    output: MatricesOut,
    phrases: Annotated[
        Path | None, Option(metavar="FILE", help="Vectors of phrases, labelled like eat_bread.")
    ] = None,
    penalty: Penalty = None,
) -> None:
    """Matrices by ridge regression from arguments to phrases."""
    output.write(lexical.regression(**asdict(data), phrases=phrases, penalty=penalty))


@app.command()
def skipgram(
    data: Triples,
    output: MatricesOut,
    training: Training,
    contexts: Annotated[
        Path | None, Option(metavar="FILE", help="Vectors of the contexts, if not --vectors.")
    ] = None,
) -> None:
    """Matrices by skip-gram with negative sampling."""
    output.write(lexical.skipgram(**asdict(data), contexts=contexts, **asdict(training)))


@app.command()
def compare(data: Triples, training: Training, output: Output, held_out: HeldOut = 0.1) -> None:
    """Score the constructions on held-out triples."""
    table = lexical.compare_constructions(**asdict(data), **asdict(training), held_out=held_out)
    legend = (
        "accuracy: how often the true context outranks that of another triple.\n"
        "uniform: how often it outranks any context word, which mostly measures frequency.\n"
        "centred: Kronecker sums of centred vectors. blind: one skip-gram matrix for all words.\n"
        "frequency: no matrix; the commoner context wins."
    )
    words.show(output, table, legend)
