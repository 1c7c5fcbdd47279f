"""Every row of a batch is its own text and then padding, whatever shares the batch."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from qa_lessons.data.batches import TOKENS_PER_ROW, Batcher, length_buckets
from qa_lessons.data.prepared import prepare
from qa_lessons.data.squad import Example
from qa_lessons.data.tokens import NO_ANSWER, PADDING
from qa_lessons.data.vectors import random_vectors

texts = st.lists(st.sampled_from(["mill", "Rye", "weir", "."]), max_size=12)


def batcher_of(pairs, device="cpu"):
    prepared = prepare(
        [
            Example(str(n), " ".join(question), " ".join(passage))
            for n, (passage, question) in enumerate(pairs)
        ]
    )
    return Batcher(prepared, random_vectors(prepared.vocabulary, 4), device)


def leading(count, mask):
    return mask.tolist() == [place < count for place in range(len(mask))]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=5), st.integers(0, 3))
@example([([], [])], 0)
def test_a_row_is_its_text_and_then_padding(pairs, spare):
    batcher = batcher_of(pairs)
    for slot in batcher.plan(3):
        batch = batcher.batch(slot._replace(width=slot.width + spare))
        nulled = batch.with_null_question()
        for place, row in enumerate(slot.rows.tolist()):
            passage, question = pairs[row]
            null = batch.table.words[NO_ANSWER]
            assert batch.words(place) == ([null, *passage], question)
            assert nulled.words(place)[1] == [null, *question]
            assert leading(1 + len(passage), batch.passage_mask[place])
            assert leading(len(question), batch.question_mask[place])
            assert leading(1 + len(question), nulled.question_mask[place])
        outside = (batch.passage == PADDING) | (batch.passage == NO_ANSWER)
        assert (batch.sentences == -1).equal(outside)
        assert not batch.facts.any()


@pytest.mark.parametrize("length", [1, 15, 16, 33, 257, 400])
def test_a_gpu_widens_a_slot_a_little_and_never_cuts_it(length):
    [slot] = batcher_of([(["mill"] * length, ["weir"] * length)], "meta").plan(1)
    assert length + 1 <= slot.width <= length + 32 and slot.width % 16 == 0
    assert length <= slot.question_width < length + 32


def test_very_long_passages_come_fewer_at_a_time():
    lengths = np.repeat([100, 2 * TOKENS_PER_ROW, 20 * TOKENS_PER_ROW], 8)
    sizes = [len(group) for group in length_buckets(lengths, 8)]
    assert sizes[:2] == [8, 4] and sizes[-8:] == [1] * 8
