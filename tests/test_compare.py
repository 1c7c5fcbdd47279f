"""Comparing and analysing runs of every kind: ours, a user's, old ones and ensembles."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from conftest import ROOT

from qa_lessons import Reader
from qa_lessons.budgets import BUDGETS
from qa_lessons.data.corpus import load_corpus
from qa_lessons.data.squad import Example, Gold
from qa_lessons.data.toy import World, toy_examples
from qa_lessons.data.vectors import random_vectors
from qa_lessons.errors import InputError
from qa_lessons.metrics import score
from qa_lessons.models import BiDAF
from qa_lessons.recipes import RECIPES
from qa_lessons.results import compare, records_folder
from qa_lessons.results.analysis import (
    attention_map,
    classify,
    outcomes,
    run_answers,
    run_outcomes,
    threshold_curve,
)
from qa_lessons.results.ensembles import combine
from qa_lessons.storage import load_arrays, save_arrays
from qa_lessons.training.launch import train

RECIPE = BUDGETS["toy"].size(RECIPES["baseline"]).but(epochs=6)


class Mine(BiDAF):
    pass


def write_questions(path, seed=0):
    rows = [
        {
            "id": e.id,
            "question": f"<b>{e.question}\x1b",
            "context": e.passage,
            "answer": e.answers[0].text,
        }
        for e in toy_examples(World(people=2, unanswerable=0, questions=150, seed=seed))[0]
    ]
    path.write_text(json.dumps(rows))
    return path


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two runs on a user's file, one of them of the user's class, and their ensemble."""
    home = tmp_path_factory.mktemp("trained")
    corpus = load_corpus(write_questions(home / "mine.json"), vectors=8)
    recipes = [RECIPE, RECIPE.but(name="own", architecture=Mine)]
    runs = [train(r, corpus, home / "runs", seed=n, progress=False) for n, r in enumerate(recipes)]
    with pytest.raises(InputError, match="your own class"):
        combine(runs, corpus, home / "runs")
    combine(runs, corpus, home / "runs", architecture=Mine)
    return home


@pytest.fixture
def runs(trained, command):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    return ["runs/baseline", "runs/own", "runs/baseline+own"]


def test_our_records_compare_by_name_without_data(command, monkeypatch):
    monkeypatch.delenv("QA_LESSONS_DATA", raising=False)
    names = ["best", "baseline", "shipped", "sa-bidaf+best"]
    status, output, _ = command("compare", *names)
    assert status == 0 and "baseline is worse than best" in output and "between seeds" in output
    assert Path("comparison.png").read_bytes().startswith(b"\x89PNG")
    found = json.loads(command("compare", *names, "--json")[1])
    first, *others = found["runs"]
    for run in others:
        assert run["gain"]["difference"] == pytest.approx(run["dev_f1"] - first["dev_f1"], abs=0.05)
    assert found["questions"] == 6078 and set(found["differences"][0]) == {"id", "f1"}
    assert not Path("cache").exists()


def test_the_figure_replaces_only_an_earlier_one(command):
    words = ["compare", "baseline", "best"]
    Path("comparison.png").write_text("mine")
    assert "--force" in command(*words)[2] and Path("comparison.png").read_text() == "mine"
    assert command(*words, "--force")[0] == command(*words)[0] == 0
    assert "PNG" in command(*words, "-o", "curves.txt")[2]


def test_own_runs_compare_without_their_class_and_after_their_file_has_moved(runs):
    found = compare(runs)
    row = found.differences[0]
    assert row["question"].startswith("<b>") and len(set(row["predictions"].values())) > 1
    assert "\x1b" not in str(found) and "&lt;b&gt;" in found._repr_html_()
    assert "<b>" not in found._repr_html_()
    Path("mine.json").rename("moved.json")
    write_questions(Path("mine.json"), seed=1)
    bare = compare(*runs)
    assert bare.runs == found.runs and "question" not in bare.differences[0]
    assert compare(*runs, data="moved.json") == found
    with pytest.raises(InputError, match="other questions"):
        compare(*runs, data="mine.json")
    assert Reader.load(runs[2], architecture=Mine).ask("Who?", "Mira sells salt.").guess


def test_a_run_without_stored_scores_finds_its_data_or_asks(runs, command):
    found = compare(*runs)
    Path(runs[1], "scores-dev.npz").unlink()
    assert compare(*runs) == found
    Path("mine.json").rename("moved.json")
    write_questions(Path("mine.json"), seed=1)
    assert "--data" in command("compare", *runs)[2]
    assert command("compare", *runs, "--data", "moved.json", "--json")[1] == found.to_json() + "\n"


def test_a_record_with_marks_still_opens(command):
    old = Path(shutil.copytree(records_folder() / "sa-bidaf", "old"))
    arrays, _ = load_arrays(old / "scores-dev.npz")
    (old / "scores-dev.npz").unlink()
    save_arrays(old / "marks-dev.npz", arrays, "1ef679beff6d1afc")
    assert (
        compare("baseline", old).runs[1]["gain"] == compare("baseline", "sa-bidaf").runs[1]["gain"]
    )


def test_stored_runs_of_one_name_are_told_apart_by_their_folders():
    folders = [ROOT / f"tests/stored/format-{number}/sa-bidaf" for number in (1, 2)]
    found = compare(*folders, data=ROOT / "tests/stored/format-1/data.npz")
    assert [run["name"] for run in found.runs] == list(map(str, folders))


def test_what_cannot_be_compared_is_refused(runs, command):
    other = load_corpus(write_questions(Path("mine.json"), seed=1), vectors=8)
    train(RECIPE.but(name="other", epochs=1), other, progress=False)
    for words, message in [
        ([runs[0], "runs/other"], "different questions"),
        ([runs[0], "sa-bidaf"], "different questions"),
        ([runs[0]], "two or more"),
        ([runs[0], f"./{runs[0]}"], "two or more"),
        ([runs[0], "bidaf"], "our records: baseline"),
        ([runs[0], "runs"], "no run in runs"),
    ]:
        status, output, said = command("compare", *words)
        assert status == 1 and not output and message in said


def test_a_few_passages_give_no_verdict(tmp_path):
    learn, dev = toy_examples(World(questions=32, dev_questions=3))
    corpus = load_corpus(learn, dev, vectors=8)
    pair = [train(RECIPE.but(name=n, epochs=1), corpus, tmp_path, progress=False) for n in "ab"]
    assert "too few dev passages" in compare(*pair).verdicts()[0]


def test_the_table_needs_no_torch():
    code = (
        "import sys; from qa_lessons.cli import table; table(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_the_error_analysis_reads_back_what_the_model_would_say(runs):
    for run in runs:
        examples, stored = run_answers(run)
        for kept, fresh in zip(
            stored, Reader.load(run, architecture=Mine).answer(examples), strict=True
        ):
            assert kept.confidence == pytest.approx(fresh.confidence, abs=1e-4)
            assert kept == replace(fresh, evidence=(), confidence=kept.confidence)
    with_weights = run_outcomes(runs[0])
    Path(runs[0], "weights.safetensors").unlink()
    assert run_outcomes(runs[0]).equals(with_weights)


@pytest.mark.parametrize("guess", ["the", "."])
@pytest.mark.parametrize("answered", [True, False])
def test_a_guess_that_the_scorer_empties_is_classified_as_it_is_scored(guess, answered):
    golds = [(), (Gold("bell", 4),), (Gold(".", 8),)]
    examples = [Example(str(n), "What?", "the bell.", gold) for n, gold in enumerate(golds)]
    text = guess if answered else ""
    answer = replace(
        Reader.load().ask("What?", "the bell."), text=text, guess=guess, confidence=0.5
    )
    frame = classify(outcomes(examples, [answer] * 3))
    assert frame["f1"].mean() == pytest.approx(score(examples, dict.fromkeys("012", text))["f1"])
    missed = "wrong span" if answered else "false abstention"
    assert frame["kind"].tolist() == ["right abstention", missed, "right abstention"]
    assert not threshold_curve(frame)["false answer"].any()


@pytest.mark.parametrize("null_question", [False, True])
def test_each_row_of_an_attention_map_is_that_of_its_word(null_question):
    words = ["ann", "built", "mills", "near", "home"]
    model = RECIPE.but(vector_size=32, null_question=null_question).build().eval()
    # With no encoder and a plain dot product, each word looks at its own twin.
    model.embedding.highway = torch.nn.Identity()
    model.encoder.forward = lambda states, mask: torch.nn.functional.normalize(
        torch.cat([states, states], dim=-1), dim=-1
    )
    model.flow.similarity.forward = lambda left, right: left @ right.mT
    example = Example("1", "mills ann home", " ".join(words))
    inside = attention_map(Reader(model, random_vectors(words, 32)), example)
    looked_at = [inside.passage[place] for place in inside.weights.argmax(dim=1)]
    assert inside.question[null_question:] == looked_at[null_question:] == ["mills", "ann", "home"]
