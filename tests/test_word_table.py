"""The packaged word table, and the tool that makes it."""

import numpy as np
from word_table import principal_components

from qa_lessons.data.corpus import build_corpus
from qa_lessons.data.squad import Example, Gold
from qa_lessons.data.vectors import Lexicon


def test_components_keep_the_directions_in_which_counted_words_vary():
    draw = np.random.default_rng(0)
    hidden = draw.normal(size=(200, 2)) * [5, 2]
    vectors = 3 + hidden @ np.linalg.qr(draw.normal(size=(6, 2))).Q.T
    vectors[0] = 100
    words = [f"w{n}" for n in range(200)]
    # The outlier is never counted, so it must not turn the axes.
    small = principal_components(
        Lexicon.from_vectors(words, vectors, dict.fromkeys(words[1:], 4)), 2
    )
    found = small.vectors(words[1:])
    assert np.abs(small.table).max() == 15 and np.abs(found.mean(axis=0)).max() < 0.05
    assert all(abs(np.corrcoef(found[:, n], hidden[1:, n])[0, 1]) > 0.99 for n in (0, 1))


def test_the_packaged_table_is_that_of_the_records_and_knows_english():
    examples = [Example("a", "Where?", "By the river.", (Gold("river", 7),))]
    corpus = build_corpus("one", examples, examples, vectors="packaged")
    assert corpus.checksums["vectors"] == "9cb3114b3855f6af"
    river, lake, tuesday = corpus.lexicon.vectors(["river", "lake", "Tuesday"])
    assert len(river) == 128 and river @ lake > 3 * abs(river @ tuesday)
