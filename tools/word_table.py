"""Rebuild the package's word table: `python tools/word_table.py`. It needs SQuAD and en_core_web_lg.

Stored runs keep their own copy, but every recorded run names this table by its checksum. Replace it
only together with those records.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from qa_lessons.data.corpus import load_corpus
from qa_lessons.data.vectors import DEFAULT_VECTORS, PACKAGED_FILE, Lexicon, load_vectors
from qa_lessons.storage import save_arrays

WORDS, COMPONENTS = 115_000, 128
# Whole numbers from -15 to 15 compress to two thirds of a byte each.
LEVELS = 15


def general_lexicon(first: Iterable[str], size: int = WORDS) -> Lexicon:
    """Vectors for the given words and then for spaCy's commonest, about `size` in all."""
    import spacy

    vocab = spacy.load(DEFAULT_VECTORS, config={"nlp": {"pipeline": [], "disabled": []}}).vocab
    # spaCy's tables list their keys from the commonest down.
    commonest = (vocab.strings[key].lower() for key in vocab.vectors.key2row)
    known = (word for word in commonest if vocab.has_vector(word))
    words = dict.fromkeys(chain(load_vectors(DEFAULT_VECTORS, first).words, known))
    return load_vectors(DEFAULT_VECTORS, islice(words, size))


def principal_components(lexicon: Lexicon, size: int = COMPONENTS) -> Lexicon:
    """The vectors along their first principal axes, with words weighted by the root of their count."""
    vectors = lexicon.vectors(lexicon.words).astype(np.float64)
    weights = np.sqrt([lexicon.counts.get(word, 0) for word in lexicon.words])
    centred = vectors - np.average(vectors, axis=0, weights=weights)
    axes = np.linalg.eigh((centred.T * weights) @ centred).eigenvectors[:, ::-1][:, :size]
    # An axis has no sign of its own, and libraries choose differently.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(size)])
    components = centred @ axes
    scales = np.abs(components).max(axis=1) / LEVELS
    table = (components / scales[:, None]).round().astype(np.int8)
    return replace(lexicon, table=table, scales=scales.astype(np.float32))


if __name__ == "__main__":
    corpus = load_corpus("squad")
    full = replace(general_lexicon(corpus.train.vocabulary), counts=corpus.lexicon.counts)
    save_arrays(PACKAGED_FILE, *principal_components(full).stored())
