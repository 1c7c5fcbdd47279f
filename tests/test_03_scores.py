"""The corners of lesson 03's scorer, and its agreement with the official one."""

import os
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
import torch

from qa_lessons.data.downloads import data_file, load_examples
from qa_lessons.data.files import read_predictions
from qa_lessons.data.squad import Example, Gold
from qa_lessons.errors import InputError
from qa_lessons.inference.decoding import LONGEST_ANSWER, best_spans
from qa_lessons.metrics.squad import exact_match, f1, precision_recall, score

TREE = Example("tree", "What fell?", "An oak tree fell.", (Gold("An oak tree", 0),))
UNANSWERABLE = Example("axe", "Who felled it?", "An oak tree fell.")


@pytest.mark.parametrize(
    "length, longest", [(2, 1), (10, 1), (10, 4), (10, LONGEST_ANSWER), (50, LONGEST_ANSWER)]
)
def test_the_best_span_is_the_best_of_all_that_are_allowed(length, longest):
    starts, ends = torch.randn(2, 40, length, generator=torch.Generator().manual_seed(0))
    spans = [(i, j) for i in range(1, length) for j in range(i, min(i + longest, length))]
    firsts, lasts = torch.tensor(spans).T
    best = (starts[:, firsts] + ends[:, lasts]).argmax(dim=1)
    found = best_spans(starts, ends, longest)
    assert found.first.tolist() == firsts[best].tolist()
    assert found.last.tolist() == lasts[best].tolist()


def test_the_decision_to_answer_earns_no_partial_credit():
    assert f1("", TREE) == f1("oak", UNANSWERABLE) == 0
    assert f1("", UNANSWERABLE) == exact_match("", UNANSWERABLE) == 1
    assert precision_recall(["elm"], ["oak"]) == (0, 0)


def test_a_gold_answer_that_normalises_to_nothing_is_ignored():
    assert f1("", replace(TREE, answers=(Gold(".", 16), Gold("oak", 3)))) == 0
    assert f1("", replace(TREE, answers=(Gold(".", 16),))) == 1


@pytest.mark.parametrize(
    "examples, named",
    [
        ([TREE, UNANSWERABLE], "axe"),
        ([replace(TREE, labelled=False)], "tree"),
        ([], "no questions"),
    ],
)
def test_questions_that_cannot_be_scored_are_named(examples, named):
    with pytest.raises(InputError, match=named):
        score(examples, {"tree": "oak"})


def test_an_empty_group_has_no_figures():
    assert "NoAns_f1" not in score([TREE], {"tree": "oak"})


def test_a_table_stands_in_for_examples_and_predictions():
    sheet = pd.DataFrame(
        {
            "id": ["a", "b", "c", "d"],
            "question": "Who?",
            "context": "Ann Lee ran.",
            "answer": ["Ann Lee", "Ann Lee", "Ann Lee", None],
            "prediction": ["ann lee", "Lee", None, " "],
        }
    )
    expected = {"exact": 50, "f1": 200 / 3, "total": 4, "avna": 75}
    expected |= {"HasAns_exact": 100 / 3, "HasAns_f1": 500 / 9, "HasAns_total": 3}
    expected |= {"NoAns_exact": 100, "NoAns_f1": 100, "NoAns_total": 1}
    assert score(sheet, sheet[["id", "prediction"]]) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    "name, official",
    [
        ("bert.json", (78.74168280973637, 81.77528052374727)),
        ("nlnet.json", (75.82750779078582, 78.77776770381455)),
        ("bidaf-elmo.json", (65.70369746483618, 67.8764892145134)),
    ],
)
def test_leaderboard_answers_get_the_official_scores(name, official):
    folder = os.environ.get("QA_LESSONS_DATA")
    if not folder or not Path(folder, name).exists():
        pytest.skip(f"QA_LESSONS_DATA names no folder with {name}.")
    answers = read_predictions(Path(folder, name)).answers
    ours = score(load_examples(data_file("squad-dev")), answers)
    assert (ours["exact"], ours["f1"]) == pytest.approx(official, rel=0, abs=1e-9)
