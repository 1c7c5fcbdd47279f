"""The finished runs of the report's two final models open by name."""

import os
from dataclasses import replace
from importlib.util import find_spec

import pytest
import torch

from qa_lessons import Reader
from qa_lessons.budgets import BUDGETS
from qa_lessons.data.downloads import load_examples
from qa_lessons.data.sample import sample_examples
from qa_lessons.data.toy import World
from qa_lessons.data.vectors import DEFAULT_VECTORS, PACKAGED_VECTORS
from qa_lessons.errors import InputError
from qa_lessons.recipes import RECIPES
from qa_lessons.results import record, records
from qa_lessons.results.ensembles import combine
from qa_lessons.training import runs
from qa_lessons.training.finetune import fine_tune
from qa_lessons.training.launch import train
from qa_lessons.training.recipe import restore_recipe
from qa_lessons.training.runs import Run, open_run, our_records

TOY = BUDGETS["toy"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A toy world that goes by SQuAD's name, and a folder of finished runs on it."""
    corpus = replace(TOY.corpus(World(people=2, questions=64, dev_questions=32)), name="squad")
    out = tmp_path_factory.mktemp("runs")
    for name in ("sa-bidaf", "qanet", "baseline"):
        train(TOY.size(RECIPES[name]).but(epochs=1), corpus, out, progress=False)
    return corpus, out


@pytest.fixture
def course(trained, tmp_path, monkeypatch):
    """Make that world the course's SQuAD, and those runs its records."""
    (corpus, out), folder = trained, tmp_path / "results"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(records, "SQUAD_TRAINING_QUESTIONS", len(corpus.train))
    monkeypatch.setattr(records, "SQUAD_DEV", records.fingerprint(corpus.dev.ids))
    monkeypatch.setattr(runs, "records_folder", lambda: folder)
    monkeypatch.setattr(runs, "DEFAULT_VECTORS", PACKAGED_VECTORS)
    monkeypatch.setattr("qa_lessons.data.corpus.load_corpus", lambda name: corpus)
    for run in out.iterdir():
        record(run, folder, corpus.dev.examples)
    return corpus, out, folder


def test_a_name_answers_as_its_run_did(course):
    corpus, out, _ = course
    for name in records.WEIGHTS_KEPT:
        assert not (open_run(name).folder / "lexicon.npz").exists()
        kept, whole = (Reader.load(run).answer(corpus.dev.examples) for run in (name, out / name))
        for one, other in zip(kept, whole, strict=True):
            assert one.margin == pytest.approx(other.margin, abs=0.02)
            assert one.confidence == pytest.approx(other.confidence, abs=0.01)


def test_names_combine_and_fine_tune(course):
    ensemble = combine(["sa-bidaf", "qanet"], course[0])
    tuned = fine_tune(sample_examples(), model="qanet", epochs=1, progress=False)
    for run in (ensemble, tuned):
        assert (run.folder / "lexicon.npz").exists()
        assert Reader.load(run).ask("Who sailed?", "Ann sailed.", 0).text


def test_a_folder_of_that_name_comes_first(course, tmp_path):
    (tmp_path / "qanet").mkdir()
    with pytest.raises(InputError, match="There is no run in qanet"):
        Reader.load("qanet")


def test_what_is_missing_is_named(course, monkeypatch):
    with pytest.raises(InputError, match="no weights: .* or 'qanet' or 'sa-bidaf'"):
        Reader.load("baseline")
    run = open_run("qanet")
    run.update_record(checksums={"vectors": "other"})
    with pytest.raises(InputError, match="other word vectors"):
        Reader.load("qanet")
    monkeypatch.setattr(runs, "DEFAULT_VECTORS", "absent_vectors")
    with pytest.raises(InputError, match="spacy download"):
        Reader.load("sa-bidaf")
    run.update_record(data="mine.csv")
    with pytest.raises(InputError, match="copy the whole run"):
        Reader.load("qanet")


def test_recording_replaces_only_weights_that_it_wrote(course, tmp_path):
    corpus, out, folder = course
    assert Run(record(out / "qanet", folder, corpus.dev.examples)).has_weights
    (folder / "qanet/run.json").unlink()
    with pytest.raises(InputError, match="more than a record"):
        record(out / "qanet", folder, corpus.dev.examples)
    stopped = train(TOY.size(RECIPES["qanet"]), corpus, minutes=0, progress=False)
    assert not Run(record(stopped.folder, tmp_path / "other", corpus.dev.examples)).has_weights


def test_our_finished_records_have_their_weights():
    for name, run in our_records().items():
        assert run.has_weights == (name in records.WEIGHTS_KEPT and run.record()["finished"])
        if run.has_weights:
            weights, _ = run.weights()
            assert all(w.dtype == torch.float16 and w.isfinite().all() for w in weights.values())
            restore_recipe(run.record()["recipe"]).build().load_state_dict(weights)


@pytest.mark.parametrize("name", records.WEIGHTS_KEPT)
def test_our_weights_give_their_recorded_answers(name):
    if not (os.environ.get("QA_LESSONS_DATA") and find_spec(DEFAULT_VECTORS)):
        pytest.skip("needs SQuAD and the large word vectors")
    if not open_run(name).has_weights:
        pytest.skip("this run has not finished")
    examples, stored = load_examples("squad-dev"), open_run(name).predictions()
    passages = {example.id: example.passage for example in examples}
    recorded = stored.texts([passages[id] for id in stored.ids])
    again = Reader.load(name).predict(examples[::20])
    assert sum(text == recorded[id] for id, text in again.items()) >= 0.99 * len(again)
