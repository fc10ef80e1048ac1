"""Word vectors from sentences, by gensim's skip-gram with negative sampling."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from io import TextIOWrapper

from graphinv._support.progress import log, track
from graphinv._support.threads import resolve_workers
from graphinv.ensemble.vectors import Vectors
from graphinv.errors import InputError
from graphinv.io.files import PathLike, open_bytes, reading, require
from graphinv.lexical.words import tokenize

Sentences = PathLike | Iterable[str | Iterable[str]]


class SkipgramVectors(Vectors):
    """Word vectors, commonest first. `contexts` holds each word's vector as a context."""

    contexts: Vectors


def word_vectors(
    sentences: Sentences,
    *,
    dimensions: int = 100,
    window: int = 5,
    negatives: int = 5,
    min_count: int = 5,
    epochs: int = 5,
    tokenized: bool = False,
    seed: int | None = None,
    workers: int | None = None,
) -> SkipgramVectors:
    """Maximise ``sum log sigma(n . c) + sum log sigma(-n . c')`` over words n and contexts c.

    `sentences` is a file with one on each line, or texts, or lists of tokens. Text is put in lower
    case and loses its punctuation, unless it is `tokenized` and so only split at spaces.

    Threads race for the vectors. A run with a `seed` therefore uses one, unless `workers` asks for
    more, and then repeats exactly.
    """
    settings = {"window": window, "negative": negatives, "min_count": min_count, "epochs": epochs}
    if min(dimensions, *settings.values()) < 1:
        raise InputError("dimensions, window, negatives, min_count and epochs must be 1 or more")
    threads = 1 if seed is not None and workers is None else resolve_workers(workers)
    models = require("gensim.models", "gensim", "learning word vectors")
    model = models.Word2Vec(
        sg=1, vector_size=dimensions, seed=seed or 0, workers=threads, **settings
    )
    # gensim reads a file without the interpreter lock, which it cannot do with a list.
    with tempfile.TemporaryDirectory() as folder:
        corpus = os.path.join(folder, "tokens.txt")
        with open(corpus, "w", encoding="utf-8", newline="\n") as file:
            for tokens in filter(None, _tokens(sentences, tokenized)):
                print(" ".join(tokens), file=file)
        model.build_vocab(corpus_file=corpus)
        total = model.corpus_total_words
        summary = f"{len(model.wv):,} words occur {min_count} times or more in {total:,} tokens"
        if len(model.wv) < 2:
            raise InputError(f"{summary}; give more text, or lower the minimum count")
        log.info(summary)
        with track("Training", epochs) as advance:
            callback = models.callbacks.CallbackAny2Vec()
            callback.on_epoch_end = lambda _: advance(1)
            model.train(corpus_file=corpus, total_words=total, epochs=epochs, callbacks=[callback])
    vectors = SkipgramVectors(model.wv.vectors, model.wv.index_to_key)
    vectors.contexts = Vectors(model.syn1neg, vectors.labels)
    return vectors


def _tokens(sentences: Sentences, tokenized: bool) -> Iterator[list[str]]:
    if isinstance(sentences, str | os.PathLike):
        with reading(sentences), TextIOWrapper(open_bytes(sentences), "utf-8-sig") as file:
            yield from _tokens(file, tokenized)
        return
    for sentence in sentences:
        if isinstance(sentence, str):
            yield sentence.split() if tokenized else tokenize(sentence)
        else:
            yield ["_".join(token.split()) for token in sentence]
