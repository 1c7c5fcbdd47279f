"""What the head of lesson 09 must do in training, beyond what the lesson shows."""

from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from qa_lessons import Reader
from qa_lessons.budgets import current_budget
from qa_lessons.data.batches import Batcher
from qa_lessons.data.corpus import build_corpus
from qa_lessons.data.prepared import prepare
from qa_lessons.data.squad import Example, Gold
from qa_lessons.data.toy import World, toy_corpus
from qa_lessons.models.evidence import evidence_loss, fact_loss
from qa_lessons.recipes import RECIPES
from qa_lessons.training.launch import recipe_trainer

SHORT = Example(
    "short", "What does Tomas sell?", "The rain fell. Tomas sells rope.", (Gold("rope", 27),)
)


@pytest.fixture(scope="module")
def small():
    return toy_corpus(World(two_hop=True, unanswerable=0, questions=480, dev_questions=32), 32)


def toy_recipe(name, **changes):
    return current_budget("toy").size(RECIPES[name]).but(vector_size=32, **changes)


@pytest.mark.parametrize("name", ["sa-bidaf", "qanet"])
def test_padding_does_not_leak_through_a_trained_head(small, name):
    batcher = Batcher(prepare([*small.dev.examples[:2], SHORT]), small.lexicon)
    [slot] = batcher.plan(3)
    alone = batcher.batch(slot._replace(rows=torch.tensor([2]), width=9, question_width=5))
    padded = batcher.batch(slot._replace(rows=torch.arange(3), width=40, question_width=12))
    assert alone.passage_mask.all()
    trainer = recipe_trainer(toy_recipe(name, evidence=True, epochs=1), small)
    model = trainer.fit(progress=False).step.model.cpu()
    assert model.evidence.back.weight.any() and model.evidence.kind.weight.any()
    for short, long in zip(model(alone)[:4], model(padded)[:4], strict=True):
        assert_close(short[0], long[2, :9], atol=1e-4, rtol=1e-4)


def test_the_kind_of_answer_is_learnt(small):
    mixed = [
        replace(e, question="Does anyone sell rope?", answers=(Gold("no", None),))
        if number % 2
        else e
        for number, e in enumerate(small.train.examples)
    ]
    both = build_corpus("toy world", mixed[:-32], mixed[-32:], vectors=32)
    trainer = recipe_trainer(toy_recipe("sa-bidaf", evidence=True, kernels=(), epochs=4), both)
    reader = Reader(trainer.fit(progress=False).step.model, both.lexicon)
    assert [a.verdict for a in reader.answer(mixed[-32:], threshold=0)] == [None, "no"] * 16


@pytest.mark.parametrize("loss", [fact_loss, evidence_loss])
def test_a_loss_names_the_missing_head(small, loss):
    batch = next(Batcher(small.dev, small.lexicon).batches(2))
    with pytest.raises(ValueError, match="EvidenceHead"):
        loss(toy_recipe("qanet").build()(batch), batch)
