"""Rebuild the package's word table: `python tools/word_table.py`. It needs SQuAD and en_core_web_lg.

Stored runs keep their own copy, but every recorded run names this table by its checksum. Replace it
only together with those records.
"""

from dataclasses import replace

import numpy as np
from pack_model import LEVELS, general_lexicon

from qa_lessons.data.corpus import load_corpus
from qa_lessons.data.vectors import PACKAGED_FILE, Lexicon
from qa_lessons.storage import save_arrays

COMPONENTS = 128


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
    full = replace(general_lexicon(corpus), counts=corpus.lexicon.counts)
    save_arrays(PACKAGED_FILE, *principal_components(full).stored())
